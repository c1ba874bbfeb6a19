package workspace

import (
	"cmp"
	"context"

	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/cluster"
	"github.com/kreg-dev/kreg/internal/cluster/runcluster"
	"github.com/kreg-dev/kreg/internal/hermetic/run"
	"github.com/kreg-dev/kreg/internal/host/engine"
)

// startClusters makes the project's clusters, and those that the suite will make, part of a run.
func (w *Workspace) startClusters(
	ctx context.Context, c *client.Client, e *engine.Engine, session *run.Session,
) (*runcluster.Set, error) {
	options := runcluster.Options{
		Manager: w.clustersOn(e, c),
		RunID:   session.ID(),
		Offline: session.Offline(),
		Proxy:   session.Proxy().String(),
	}
	options.Manager.Pods = new(true)
	if !w.external() {
		options.Port = c.Home().Port
	}
	set, err := runcluster.Start(ctx, options)
	if err != nil {
		return nil, err
	}
	session.OnClose(func() { set.Close(context.WithoutCancel(ctx)) })
	return set, nil
}

// joinEnclosingRun makes the cluster that m is about to wire part of the run that this process is in, if any.
func (w *Workspace) joinEnclosingRun(ctx context.Context, m *cluster.Manager, name string) {
	if w.enclosing.ID == "" {
		return
	}
	if err := m.Registry.ClaimCluster(ctx, w.enclosing.ID, name); err != nil {
		w.log.Warnf("the run around this command does not cover the cluster %s, since the kreg at %s does not know it: %v",
			name, m.Registry.Home().Host(), err)
		return
	}
	m.Pods = cmp.Or(m.Pods, new(true))
}
