package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"

	"github.com/kreg-dev/kreg/containerd"
)

// abortTimeout is how long kind gets to notice that its nodes are gone.
const abortTimeout = 30 * time.Second

// creation is one run of [Manager.Create].
type creation struct {
	*Manager
	options CreateOptions
	kind    Kind
	config  *v1alpha4.Cluster
	legacy  containerd.Legacy
}

// Create makes a wired cluster, or wires the one of that name if it exists. When
// it fails or ctx ends, it deletes the nodes that it made, and no others.
func (m *Manager) Create(ctx context.Context, options CreateOptions) (c Cluster, created bool, err error) {
	config, legacy, err := options.kindConfig()
	if err != nil {
		return Cluster{}, false, err
	}
	kind, err := m.kind()
	if err != nil {
		return Cluster{}, false, err
	}
	unlock, err := m.lock(ctx, config.Name)
	if err != nil {
		return Cluster{}, false, err
	}
	defer unlock()

	job := creation{Manager: m, options: options, kind: kind, config: config, legacy: legacy}
	existing, err := m.Get(ctx, config.Name)
	if errors.Is(err, ErrNotFound) {
		c, err = job.create(ctx)
		return c, err == nil, err
	}
	if err != nil {
		return Cluster{}, false, err
	}
	c, err = job.reuse(ctx, existing)
	return c, false, err
}

// reuse is what Create does when it is run again.
func (j creation) reuse(ctx context.Context, existing Cluster) (Cluster, error) {
	asked := len(j.config.Nodes)
	if asked > 1 && asked != len(existing.Nodes) {
		return Cluster{}, fmt.Errorf("the cluster %s exists with %d of the %d nodes asked for: "+
			"choose another --name, or run `kreg cluster delete --name %[1]s` first",
			existing.Name, len(existing.Nodes), asked)
	}
	j.Log.Infof("The cluster %s exists already, and keeps its image and config", existing.Name)
	c, err := j.attach(ctx, existing.Name, j.legacy)
	if err != nil {
		return Cluster{}, err
	}
	if err := j.kind.ExportKubeconfig(c.Name, j.options.Kubeconfig); err != nil {
		return Cluster{}, err
	}
	return c, nil
}

func (j creation) create(ctx context.Context) (Cluster, error) {
	if err := j.ensureImages(ctx); err != nil {
		return Cluster{}, err
	}
	// Finding the registry can fail, and that is better known before the wait.
	registry, err := j.endpoint(ctx)
	if err != nil {
		return Cluster{}, err
	}
	want, err := j.wiring(ctx, j.Project)
	if err != nil {
		return Cluster{}, err
	}
	want.Endpoint = registry.address
	want.Legacy = j.legacy
	// The images can take minutes, and the lock holds back only this user's kreg.
	if err := j.checkNameIsFree(ctx); err != nil {
		return Cluster{}, err
	}

	stopSeeding := j.startSeeding(ctx, registry, want)
	err = j.runKind(ctx)
	stopSeeding()
	if err != nil && nameTaken(err) {
		return Cluster{}, errors.Join(err, j.takenError())
	}
	if err != nil {
		return Cluster{}, errors.Join(err, j.cleanUp())
	}
	c, err := j.attach(ctx, j.config.Name, j.legacy)
	if err != nil {
		return Cluster{}, errors.Join(err, j.cleanUp())
	}
	return c, nil
}

func (j creation) checkNameIsFree(ctx context.Context) error {
	containers, err := j.kindContainers(ctx)
	if err != nil {
		return err
	}
	if len(containers[j.config.Name]) > 0 {
		return j.takenError()
	}
	return nil
}

func (j creation) takenError() error {
	return fmt.Errorf("something else has made containers for a cluster %s, so they were left alone: "+
		"run the command again to wire that cluster, choose another --name, or run `kreg cluster delete --name %[1]s`",
		j.config.Name)
}

// runKind returns when kind does or ctx ends. kind itself takes no context.
func (j creation) runKind(ctx context.Context) error {
	done := make(chan error, 1)
	go func() { done <- j.kind.Create(j.config, j.options.Kubeconfig, j.options.Wait) }()
	select {
	case err := <-done:
		// Ctrl-C also reaches the programs that kind runs, whose failure is no news.
		if ctx.Err() != nil && (err == nil || !nameTaken(err)) {
			return ctx.Err()
		}
		return err
	case <-ctx.Done():
		if !j.options.Retain {
			j.abort(done)
		}
		return ctx.Err()
	}
}

// abort deletes nodes from under kind until it gives up.
func (j creation) abort(done <-chan error) {
	j.Log.Infof("Stopping the cluster %s", j.config.Name)
	deadline := time.After(abortTimeout)
	for {
		_ = j.kind.Delete(j.config.Name, j.options.Kubeconfig) // cleanUp deletes once more, and reports that.
		select {
		case <-done:
			return
		case <-deadline:
			return
		case <-time.After(time.Second):
		}
	}
}

// cleanUp deals with the nodes of a creation that failed.
func (j creation) cleanUp() error {
	if j.options.Retain {
		j.Log.Infof("Keeping the nodes; `kreg cluster delete --name %s` deletes them", j.config.Name)
		return nil
	}
	return j.kind.Delete(j.config.Name, j.options.Kubeconfig)
}

// startSeeding gives each node its hosts.toml files as soon as it has booted, so
// that even what Kubernetes pulls as it starts comes through the registry. A
// failure is met again, and reported, when the finished cluster is attached.
func (j creation) startSeeding(ctx context.Context, registry endpoint, want containerd.Wiring) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var workers sync.WaitGroup
	workers.Go(func() {
		seen := map[string]bool{}
		for len(seen) < len(j.config.Nodes) && ctx.Err() == nil {
			c, _ := j.Get(ctx, j.config.Name)
			for _, node := range c.Nodes {
				if !node.Running || seen[node.Name] {
					continue
				}
				seen[node.Name] = true
				workers.Go(func() {
					if err := j.seed(ctx, node, registry, want); err != nil {
						j.Log.Debugf("Wiring %s early: %v", node.Name, err)
					}
				})
			}
			time.Sleep(200 * time.Millisecond)
		}
	})
	return func() {
		cancel()
		workers.Wait()
	}
}

func (m *Manager) seed(ctx context.Context, node Node, registry endpoint, want containerd.Wiring) error {
	plan, err := m.plan(ctx, node, want)
	if err != nil {
		return err
	}
	if plan.Proxy() {
		return errors.New("containerd must first be restarted, to bypass its proxy")
	}
	if err := m.join(ctx, registry, []Node{node}); err != nil {
		return err
	}
	// kind is about to patch config.toml. The record comes last of all, so that
	// no other kreg takes the node for attached and does that in its place.
	delete(plan.write, configPath)
	delete(plan.write, m.recordPath())
	if err := m.writeFiles(ctx, node, plan.write, nil); err != nil {
		return err
	}
	if !plan.pods.wired {
		return nil
	}
	// If this comes before kind restarts containerd, no second restart is needed.
	return m.restartAgent(ctx, node)
}
