package workspace

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/cluster"
	"github.com/kreg-dev/kreg/internal/host/egress"
	"github.com/kreg-dev/kreg/internal/host/launcher"
	"github.com/kreg-dev/kreg/internal/project"
	"github.com/kreg-dev/kreg/internal/project/lockfile"
)

// handoverMode says when a project is handed over, and how much of it.
type handoverMode int

const (
	// ifChanged hands over files that the daemon has not seen.
	ifChanged handoverMode = iota
	// activate also makes the project the one for requests that name none.
	activate
	// keepLogins is like activate, for a caller that has just renewed the logins.
	keepLogins
)

// handOver gives the running daemon the project, and opens the session. The
// caller holds w.mu.
func (w *Workspace) handOver(ctx context.Context, c *client.Client, mode handoverMode) error {
	// kreg.lock may have been written since the workspace was opened.
	p, err := w.loadProject()
	if err != nil {
		return err
	}
	if p.Found {
		c = w.inProject(c, p.Dir)
		err = w.handOverProject(ctx, c, p, mode)
	} else {
		c, err = w.borrowProject(ctx, c)
	}
	if err != nil {
		return err
	}
	w.session = &session{client: c, active: mode != ifChanged}
	return nil
}

func (w *Workspace) handOverProject(
	ctx context.Context, c *client.Client, p *project.Project, mode handoverMode,
) error {
	handover, err := newHandover(p)
	if err != nil {
		return err
	}
	known, err := w.handoverStatus(ctx, c)
	if err != nil {
		return err
	}
	changed := known.Revision != handover.Revision
	needed := changed || (mode != ifChanged && known.Last != p.Dir)
	if !needed && known.Unowned == 0 {
		return nil
	}

	handover.Adopt, err = w.settleOwners(ctx, c, known.Last)
	if err != nil {
		return err
	}
	if !needed && !handover.Adopt {
		return nil
	}
	if changed && mode != keepLogins {
		handover.Settings, err = w.settingsWithLogins(ctx, c, p)
		if err != nil {
			return err
		}
	}
	if changed {
		if err := w.noteHandover(ctx, c, handover); err != nil {
			return err
		}
	}
	if err := c.HandOver(ctx, handover); err != nil {
		return err
	}
	// What follows may start pods, which must get the new pins.
	return w.updateNodes(ctx, c)
}

// newHandover returns the project's pins and settings. It leaves out the logins,
// since finding them runs other programs.
func newHandover(p *project.Project) (api.Handover, error) {
	lock, err := lockfile.Read(p.LockPath())
	if err != nil {
		return api.Handover{}, err
	}
	routes, err := egress.Routes(api.Settings{}, p, nil)
	if err != nil {
		return api.Handover{}, err
	}
	pins := lock.Pins(p.Dir).Images
	items := lock.SortedItems()
	content, err := json.Marshal(struct {
		Pins          []api.Pin
		Routes        api.Settings
		Upstreams     map[string]project.Upstream
		Parent        *project.Upstream
		Items         []api.Item `json:",omitempty"`
		ExpectMissing []string   `json:",omitempty"`
	}{pins, routes, p.Upstreams, p.Parent, items, p.ExpectMissing})
	if err != nil {
		return api.Handover{}, err
	}
	return api.Handover{
		Project:       p.Dir,
		Revision:      fmt.Sprintf("%x", sha256.Sum256(content)),
		Pins:          pins,
		Items:         items,
		ExpectMissing: p.ExpectMissing,
		Settings:      &routes,
	}, nil
}

// handoverStatus asks what the daemon knows of c's project. A daemon from before
// there were projects is replaced first.
func (w *Workspace) handoverStatus(ctx context.Context, c *client.Client) (api.HandoverStatus, error) {
	status, err := c.Status(ctx)
	if err != nil {
		return api.HandoverStatus{}, err
	}
	if status.Handover == nil && !w.external() {
		w.log.Infof("Upgrading the registry at %s", c.Home().Host())
		if _, err := w.launch(ctx, launcher.Options{}); err != nil {
			return api.HandoverStatus{}, err
		}
		status, err = c.Status(ctx)
		if err != nil {
			return api.HandoverStatus{}, err
		}
	}
	if status.Handover == nil {
		return api.HandoverStatus{}, fmt.Errorf(
			"the registry at %s runs kreg %s, which does not keep projects apart: restart it with this kreg; its data stays",
			c.Address(), status.Version)
	}
	return *status.Handover, nil
}

// settingsWithLogins returns kreg.yaml's upstream settings, if the daemon can use them.
func (w *Workspace) settingsWithLogins(
	ctx context.Context, c *client.Client, p *project.Project,
) (*api.Settings, error) {
	inForce, err := c.Settings(ctx)
	if err != nil {
		return nil, err
	}
	// The overrides are the daemon's, so they stay out of what the project stores.
	known := api.Settings{Upstreams: inForce.Upstreams, Parent: inForce.Parent}
	settings, err := egress.Settings(ctx, known, p, nil, w.log)
	if err != nil {
		return nil, err
	}
	routes, err := egress.Routes(inForce, p, nil)
	if err != nil {
		return nil, err
	}
	unreachable := launcher.CheckReachable(routes, launcher.Container)
	if unreachable == nil {
		return &settings, nil
	}
	info, err := w.inspect(ctx)
	if err != nil {
		return nil, err
	}
	if info.Runtime == launcher.Container {
		return nil, unreachable
	}
	return &settings, nil
}

// borrowProject chooses the project for a command that is run outside any. While
// there are clusters or pulls that belong to none, they are its business. If
// there are not, it sees what `docker pull` does: the project handed over last.
func (w *Workspace) borrowProject(ctx context.Context, c *client.Client) (*client.Client, error) {
	unowned := w.inProject(c, api.NoProject)
	known, err := w.handoverStatus(ctx, unowned)
	if err != nil {
		return nil, err
	}
	if known.Last == api.NoProject || known.Unowned > 0 {
		return unowned, nil
	}
	clusters, err := w.knownClusters(ctx, c)
	if err != nil {
		return nil, err
	}
	if len(ownedBy(clusters, api.NoProject)) > 0 {
		return unowned, nil
	}
	return w.inProject(c, known.Last), nil
}

// settleOwners gives each attached cluster a project before c's is handed over,
// and reports whether c's project adopts what belongs to none.
//
// A cluster that was wired before there were projects has been getting the pins
// of the last one, and keeps them. One that was made outside any goes to the
// next project that has no cluster, as when `kreg lock` writes the first
// kreg.lock.
func (w *Workspace) settleOwners(ctx context.Context, c *client.Client, last string) (adopt bool, err error) {
	clusters, err := w.knownClusters(ctx, c)
	if err != nil {
		return false, err
	}
	if err := w.assign(ctx, c, ownedBy(clusters, ""), last); err != nil {
		return false, err
	}
	for i := range clusters {
		if clusters[i].Project == "" {
			clusters[i].Project = last
		}
	}

	unowned := ownedBy(clusters, api.NoProject)
	if len(unowned) > 0 && len(ownedBy(clusters, c.Project())) > 0 {
		return false, nil
	}
	for _, adopted := range unowned {
		w.log.Infof("The cluster %s now belongs to the project in %s", adopted.Name, c.Project())
	}
	return true, w.assign(ctx, c, unowned, c.Project())
}

// ownedBy returns the clusters of one project.
func ownedBy(clusters []cluster.Cluster, project string) []cluster.Cluster {
	return slices.DeleteFunc(slices.Clone(clusters), func(c cluster.Cluster) bool { return c.Project != project })
}

// isFolder reports whether a cluster's project is a real one.
func isFolder(project string) bool { return project != "" && project != api.NoProject }
