package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"
	kind "sigs.k8s.io/kind/pkg/cluster"

	"github.com/kreg-dev/kreg/containerd"
)

// Create makes a wired cluster, or wires the one of that name if it exists.
// When it fails or ctx ends, it deletes the nodes that it made.
func (m *Manager) Create(ctx context.Context, options CreateOptions) (c Cluster, created bool, err error) {
	config, legacy, err := options.kindConfig()
	if err != nil {
		return Cluster{}, false, err
	}
	provider, err := m.provider()
	if err != nil {
		return Cluster{}, false, err
	}
	// When two runs of kind make one cluster, the loser deletes the winner's.
	unlock, err := m.lock(ctx, config.Name)
	if err != nil {
		return Cluster{}, false, err
	}
	defer unlock()

	if c, err = m.Get(ctx, config.Name); err == nil {
		return c, false, m.reuse(ctx, provider, c, config, legacy, options)
	} else if !errors.Is(err, ErrNotFound) {
		return Cluster{}, false, err
	}
	if err := options.ensureImages(ctx, config); err != nil {
		return Cluster{}, false, err
	}
	if err = m.runKind(ctx, provider, config, legacy, options); err == nil {
		c, err = m.attach(ctx, config.Name, legacy)
	}
	if err != nil && !options.Retain {
		err = errors.Join(err, provider.Delete(config.Name, options.Kubeconfig))
	}
	return c, err == nil, err
}

// reuse is what Create does when it is run again.
func (m *Manager) reuse(ctx context.Context, provider *kind.Provider, c Cluster, config *v1alpha4.Cluster, legacy containerd.Legacy, options CreateOptions) error {
	if len(config.Nodes) > 1 && len(config.Nodes) != len(c.Nodes) {
		return fmt.Errorf("the cluster %s exists with %d of the %d nodes asked for: choose another --name, or run `kreg cluster delete --name %[1]s` first", c.Name, len(c.Nodes), len(config.Nodes))
	}
	m.Log.Infof("The cluster %s exists already, and keeps its image and config", c.Name)
	if _, err := m.attach(ctx, c.Name, legacy); err != nil {
		return err
	}
	return kindError(provider.ExportKubeConfig(c.Name, options.Kubeconfig, false))
}

// runKind calls kind, which takes no context, and tends its nodes meanwhile.
func (m *Manager) runKind(ctx context.Context, provider *kind.Provider, config *v1alpha4.Cluster, legacy containerd.Legacy, options CreateOptions) error {
	// Finding the registry can fail, and that is better known before the wait.
	e, err := m.endpoint(ctx)
	if err != nil {
		return err
	}
	want, err := m.wiring(ctx, m.Project)
	if err != nil {
		return err
	}
	want.Endpoint, want.Cluster, want.Legacy = e.address, config.Name, legacy

	done := make(chan error, 1)
	go func() {
		done <- provider.Create(config.Name,
			kind.CreateWithV1Alpha4Config(config),
			kind.CreateWithKubeconfigPath(options.Kubeconfig),
			kind.CreateWithWaitForReady(options.Wait),
			kind.CreateWithRetain(options.Retain))
	}()
	var seeded []string
	for tick := time.Tick(500 * time.Millisecond); ; {
		select {
		case err := <-done:
			return cmp.Or(ctx.Err(), kindError(err))
		case <-ctx.Done():
			m.Log.Infof("Stopping the cluster %s", config.Name)
			abort(provider, config.Name, options.Kubeconfig, done)
			return ctx.Err()
		case <-tick:
			if len(seeded) < len(config.Nodes) {
				seeded = m.seed(ctx, e, want, seeded)
			}
		}
	}
}

// seed writes hosts.toml to the nodes that have appeared since the last call, so
// that even what Kubernetes pulls as it starts comes through the registry. It
// returns the nodes that are done. A failure is met again, and reported, when
// the finished cluster is attached.
func (m *Manager) seed(ctx context.Context, e endpoint, want containerd.Wiring, seeded []string) []string {
	c, _ := m.Get(ctx, want.Cluster)
	for _, node := range c.Nodes {
		if !node.Running || slices.Contains(seeded, node.Name) {
			continue
		}
		seeded = append(seeded, node.Name)
		plan, _, err := m.plan(ctx, node, want)
		if err != nil || plan.Proxy() || m.join(ctx, e, []Node{node}) != nil {
			continue
		}
		// kind is about to patch config.toml. The record comes last of all, so that
		// no other kreg takes the node for attached and does that in its place.
		delete(plan.write, configPath)
		delete(plan.write, m.recordPath())
		if err := m.writeFiles(ctx, node, plan.write, nil); err != nil {
			m.Log.Debugf("Wiring %s early: %v", node.Name, err)
		}
	}
	return seeded
}

// abort deletes nodes from under kind until it gives up.
func abort(provider *kind.Provider, name, kubeconfig string, done <-chan error) {
	for deadline := time.After(30 * time.Second); ; {
		_ = provider.Delete(name, kubeconfig) // Create deletes once more, and reports that.
		select {
		case <-done:
			return
		case <-deadline:
			return
		case <-time.After(time.Second):
		}
	}
}
