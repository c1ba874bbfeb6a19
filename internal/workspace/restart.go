package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/cluster"
	"github.com/kreg-dev/kreg/internal/fixture/load"
	"github.com/kreg-dev/kreg/internal/fixture/rollout"
	"github.com/kreg-dev/kreg/internal/image/imageref"
)

// WarnOfStalePods names the workloads that still run an older image than was loaded.
func (w *Workspace) WarnOfStalePods(ctx context.Context, loaded []load.Result) error {
	c, err := w.registry(ctx)
	if err != nil {
		return err
	}
	// Both wait for a program on a node, and the edit loop waits for both.
	updated := make(chan error, 1)
	go func() { updated <- w.updateNodes(ctx, c) }()

	err = w.eachWithStalePods(ctx, c, loaded, func(in rollout.Cluster, stale []rollout.Workload) error {
		for _, workload := range stale {
			cure := cmp.Or(workload.Obstacle(), "`kreg load --restart` rolls it")
			w.log.Warnf("%s; %s", describeStale(in, workload), cure)
		}
		return nil
	})
	if err != nil && ctx.Err() == nil {
		w.log.Warnf("pods may still run an older image: %v", err)
	}
	return <-updated
}

// RestartStalePods rolls the workloads that run an older image than was loaded, and
// waits for them. It fails if any pod is left with the older image.
func (w *Workspace) RestartStalePods(ctx context.Context, loaded []load.Result, timeout time.Duration) error {
	c, err := w.registry(ctx)
	if err != nil {
		return err
	}
	// A new pod must not find the old tag on its node.
	if err := w.updateNodes(ctx, c); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return w.eachWithStalePods(ctx, c, loaded, func(in rollout.Cluster, stale []rollout.Workload) error {
		var failures []error
		var restartable []rollout.Workload
		for _, workload := range stale {
			if obstacle := workload.Obstacle(); obstacle != "" {
				failures = append(failures, fmt.Errorf("%s; %s", describeStale(in, workload), obstacle))
				continue
			}
			w.log.Infof("Restarting %s in the cluster %s", workload, in.Name)
			restartable = append(restartable, workload)
		}
		failures = append(failures, in.Restart(ctx, restartable))
		return errors.Join(failures...)
	})
}

func describeStale(in rollout.Cluster, workload rollout.Workload) string {
	return fmt.Sprintf("%s in the cluster %s still runs an older %s", workload, in.Name, workload.Image)
}

// eachWithStalePods visits the running clusters that are the project's, or nobody's.
// Another project's may be in the middle of a test.
func (w *Workspace) eachWithStalePods(
	ctx context.Context, c *client.Client, loaded []load.Result, visit func(rollout.Cluster, []rollout.Workload) error,
) error {
	clusters, err := w.knownClusters(ctx, c)
	if err != nil {
		return err
	}
	m := w.clusters(ctx, c)
	refs := loadedRefs(c.Home(), loaded)
	var failures []error
	for _, found := range clusters {
		isOthers := isFolder(found.Project) && found.Project != c.Project()
		isRunning := slices.ContainsFunc(found.Nodes, func(n cluster.Node) bool { return n.ControlPlane && n.Running })
		if isOthers || !isRunning {
			continue
		}
		kubectl := func(ctx context.Context, args ...string) ([]byte, error) { return m.Kubectl(ctx, found, nil, args...) }
		in := rollout.Cluster{Name: found.Name, Home: c.Home(), Kubectl: kubectl}
		stale, err := in.Stale(ctx, refs)
		if err == nil {
			err = visit(in, stale)
		}
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

// loadedRefs returns every name that results are served under, with its digest.
func loadedRefs(home imageref.Home, results []load.Result) []imageref.Ref {
	var refs []imageref.Ref
	for _, result := range results {
		for _, name := range []string{result.Name, result.Also} {
			if ref, err := home.Parse(name); err == nil {
				refs = append(refs, ref.WithDigest(result.Digest))
			}
		}
	}
	return refs
}
