package workspace

import (
	"context"
	"errors"
	"fmt"

	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/cluster"
	"github.com/kreg-dev/kreg/internal/host/launcher"
	"github.com/kreg-dev/kreg/internal/operator/olmrelease"
)

// Cluster is a kind cluster that pulls through the daemon, and the JSON output of
// cluster create and attach.
type Cluster struct {
	Name     string   `json:"name"`
	Context  string   `json:"context"`
	Nodes    []string `json:"nodes"`
	Registry string   `json:"registry"`
	Created  bool     `json:"created"`
	// OLM is set if it was asked for.
	OLM *olmrelease.Installed `json:"olm,omitempty"`
}

// CreateCluster makes a cluster that belongs to the project, with its node image
// from the daemon. One of that name that exists is attached instead.
func (w *Workspace) CreateCluster(ctx context.Context, options cluster.CreateOptions) (Cluster, error) {
	return w.createCluster(ctx, options, w.options.Pods)
}

// createCluster takes pods in place of [Options.Pods].
func (w *Workspace) createCluster(ctx context.Context, options cluster.CreateOptions, pods *bool) (Cluster, error) {
	if err := options.Validate(); err != nil {
		return Cluster{}, UsageErrorf("%w", err)
	}
	m, before, err := w.prepareCluster(ctx)
	if err != nil {
		return Cluster{}, err
	}
	m.Pods = pods
	options.NodeImage = func(ctx context.Context, cluster, image string) (string, error) {
		return w.nodeImage(ctx, m, cluster, image)
	}
	w.joinEnclosingRun(ctx, m, options.ClusterName())
	awaitImport, err := w.startImport(ctx, m.Registry, options)
	if err != nil {
		return Cluster{}, err
	}
	made, created, createErr := m.Create(ctx, options)
	importErr := awaitImport()
	if err := errors.Join(createErr, importErr); err != nil {
		return Cluster{}, err
	}
	if host := m.Engine.Location.RemoteHost(); host != "" && created {
		w.log.Warnf("the engine is on %s, and kind's kubeconfig names the API server by an address on that machine: "+
			"docs/ci.md shows how to reach it from here", host)
	}
	if err := w.finishCluster(ctx, m, named(before, made.Name)); err != nil {
		return Cluster{}, err
	}
	result := describeCluster(m, made)
	result.Created = created
	return result, nil
}

// AttachCluster wires a cluster that kind has made, which then belongs to the project.
func (w *Workspace) AttachCluster(ctx context.Context, name string) (Cluster, error) {
	// A mistyped name should not start a daemon.
	if _, err := w.engine(ctx); err == nil {
		if _, err := w.clusters(ctx, nil).Get(ctx, name); err != nil {
			return Cluster{}, err
		}
	}
	m, before, err := w.prepareCluster(ctx)
	if err != nil {
		return Cluster{}, err
	}
	w.joinEnclosingRun(ctx, m, name)
	attached, err := m.Attach(ctx, name)
	if err != nil {
		return Cluster{}, err
	}
	if err := w.finishCluster(ctx, m, named(before, name)); err != nil {
		return Cluster{}, err
	}
	return describeCluster(m, attached), nil
}

// DeleteCluster removes a cluster and its entry in kubeconfig, which is empty for
// the user's own. It reports whether there was such a cluster.
func (w *Workspace) DeleteCluster(ctx context.Context, name, kubeconfig string) (found bool, err error) {
	if _, err := w.engine(ctx); err != nil {
		return false, err
	}
	return w.clusters(ctx, nil).Delete(ctx, name, kubeconfig)
}

// Kubectl runs kubectl as a cluster's administrator.
func (w *Workspace) Kubectl(ctx context.Context, name string, args ...string) ([]byte, error) {
	m := w.clusters(ctx, nil)
	found, err := m.Get(ctx, name)
	if err != nil {
		return nil, err
	}
	return m.Kubectl(ctx, found, nil, args...)
}

// prepareCluster returns the manager that wires clusters for the project, and the
// clusters that are attached so far.
func (w *Workspace) prepareCluster(ctx context.Context) (*cluster.Manager, []cluster.Cluster, error) {
	c, err := w.registryForNodes(ctx)
	if err != nil {
		return nil, nil, err
	}
	status, err := c.Status(ctx)
	if err != nil {
		return nil, nil, err
	}
	w.mentionStandIns(status.StandIns)
	attached, err := w.attached(ctx, c)
	if err != nil {
		return nil, nil, err
	}
	m := w.clusters(ctx, c)
	m.Pods = w.options.Pods
	return m, attached, nil
}

// registryForNodes is like activeRegistry, and makes the daemon run where nodes can reach it.
func (w *Workspace) registryForNodes(ctx context.Context) (*client.Client, error) {
	if _, err := w.lockFile(); err != nil {
		return nil, err
	}
	if _, err := w.engine(ctx); err != nil {
		return nil, fmt.Errorf("kind needs Docker or podman: %w", err)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	c, err := w.client()
	if err != nil {
		return nil, err
	}
	// A restart would end the enclosing run.
	mayRestart := !w.options.Guest && w.enclosing.ID == ""
	if mayRestart || launcher.Ping(ctx, c) != nil {
		if _, err := w.launch(ctx, launcher.Options{ForCluster: true}); err != nil {
			return nil, err
		}
	}
	c, err = w.start(ctx)
	if err != nil {
		return nil, err
	}
	if err := w.handOver(ctx, c, activate); err != nil {
		return nil, err
	}
	// Whoever started such a daemon may have given it the pins that the cluster is to get.
	if w.external() || w.options.Guest {
		return w.session.client, nil
	}
	if err := w.leaveBorrowedProject(ctx); err != nil {
		return nil, err
	}
	return w.session.client, nil
}

// finishCluster leaves no old tag on the nodes of a cluster that has just been
// wired. before is that cluster as it was, if it was attached.
func (w *Workspace) finishCluster(ctx context.Context, m *cluster.Manager, before []cluster.Cluster) error {
	for _, former := range before {
		if isFolder(former.Project) && former.Project != m.Project {
			w.log.Warnf("the cluster %s no longer belongs to the project in %s: "+
				"to keep both, give each a cluster of its own with --name", former.Name, former.Project)
		}
		if err := w.noteNewOwner(ctx, m.Registry, former.Project, m.Project); err != nil {
			return err
		}
	}
	return w.updateNodes(ctx, m.Registry)
}

func describeCluster(m *cluster.Manager, c cluster.Cluster) Cluster {
	described := Cluster{Name: c.Name, Context: c.Context(), Registry: m.Registry.Home().Host()}
	for _, node := range c.Nodes {
		described.Nodes = append(described.Nodes, node.Name)
	}
	return described
}
