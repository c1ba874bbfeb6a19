package workspace

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/base/brief"
	"github.com/kreg-dev/kreg/internal/cluster"
	"github.com/kreg-dev/kreg/internal/host/launcher"
)

// Status is the daemon as this project sees it, and the JSON output of status and up.
type Status struct {
	Running bool `json:"running"`
	// Address is the HOST:PORT by which this machine reaches the daemon.
	Address string `json:"address"`
	launcher.Info
	api.Status
	Upstreams map[string]string `json:"upstreams,omitempty"`
	Parent    string            `json:"parent,omitempty"`
	Direct    []string          `json:"direct,omitempty"`
	// Clusters are the attached ones, of every project.
	Clusters []string `json:"clusters"`
	// ClusterProjects has the folder of each cluster that belongs to a project.
	ClusterProjects map[string]string `json:"clusterProjects,omitempty"`
	// Items counts the project's pins that are not images, by kind.
	Items map[api.Kind]int `json:"items,omitempty"`
	// Missing are the pins of kreg.lock that an offline daemon lacks. Only Up looks for them.
	Missing []string `json:"missing,omitempty"`
	// Podman says that the engine is podman, whose client refuses plain HTTP unless told.
	Podman bool `json:"-"`
}

// Status describes the daemon, and never starts it. If it is down, the error
// comes with a Status that has an Address.
func (w *Workspace) Status(ctx context.Context) (Status, error) {
	c, err := w.client()
	if err != nil {
		return Status{}, err
	}
	if pingErr := launcher.Ping(ctx, c); pingErr != nil {
		status, err := w.stoppedStatus(ctx, c)
		return status, cmp.Or(err, fmt.Errorf("%w\nStart it with `kreg up`", pingErr))
	}
	c, err = w.registry(ctx)
	if err != nil {
		return Status{}, err
	}
	info, err := w.inspect(ctx)
	if err != nil {
		return Status{}, err
	}
	return w.status(ctx, c, info)
}

// stoppedStatus returns what is known without the daemon.
func (w *Workspace) stoppedStatus(ctx context.Context, c *client.Client) (Status, error) {
	clusters, err := w.knownClusters(ctx, c)
	if err != nil {
		return Status{}, err
	}
	status := Status{
		Address:         cmp.Or(c.Home().Alias, c.Home().Host()),
		Status:          api.Status{StandIns: []string{}},
		Clusters:        cluster.Names(clusters),
		ClusterProjects: map[string]string{},
	}
	for _, attached := range clusters {
		if isFolder(attached.Project) {
			status.ClusterProjects[attached.Name] = attached.Project
		}
	}
	return status, nil
}

func (w *Workspace) status(ctx context.Context, c *client.Client, info launcher.Info) (Status, error) {
	status, err := w.stoppedStatus(ctx, c)
	if err != nil {
		return Status{}, err
	}
	status.Status, err = c.Status(ctx)
	if err != nil {
		return Status{}, err
	}
	settings, err := c.Settings(ctx)
	if err != nil {
		return Status{}, err
	}
	if e, err := w.engine(ctx); err == nil {
		status.Podman = e.Podman
	}
	status.Items, err = w.countItems()
	if err != nil {
		return Status{}, err
	}
	status.Running = true
	status.Info = info
	status.Handover = nil // It is between the workspace and the daemon.
	status.Direct = settings.Direct
	status.Upstreams = map[string]string{}
	for host, upstream := range settings.Upstreams {
		status.Upstreams[host] = upstream.URL
	}
	if settings.Parent != nil {
		status.Parent = settings.Parent.URL
	}
	return status, nil
}

func (w *Workspace) countItems() (map[api.Kind]int, error) {
	lock, err := w.lockFile()
	if err != nil {
		return nil, err
	}
	counts := map[api.Kind]int{}
	for _, item := range lock.Items {
		counts[item.Kind]++
	}
	return counts, nil
}

// mentionStandIns reminds the user of names that no longer mean what they seem
// to. Those that kreg.yaml declares are meant so.
func (w *Workspace) mentionStandIns(names []string) {
	remedy := "--stand-ins"
	if p, err := w.project(); err == nil && slices.ContainsFunc(names, p.DeclaresStandIn) {
		names = slices.DeleteFunc(slices.Clone(names), p.DeclaresStandIn)
		remedy = "NAME"
	}
	if len(names) > 0 {
		w.log.Infof("Note: pushed images stand in for %s. Remove them with `kreg rm %s`.", brief.List(names, 5), remedy)
	}
}
