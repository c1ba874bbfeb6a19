package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"time"

	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"
	kind "sigs.k8s.io/kind/pkg/cluster"

	"github.com/kreg-dev/kreg/containerd"
	"github.com/kreg-dev/kreg/kindcfg"
)

var namePattern = regexp.MustCompile(`^[a-z0-9][a-z0-9.-]*$`)

// CreateOptions mean what the flags of `kind create cluster` do.
type CreateOptions struct {
	Name string
	// Config is nil for kind's default.
	Config *kindcfg.Config
	// Image, if set, is the image of every node.
	Image      string
	Kubeconfig string
	Wait       time.Duration
	// Retain keeps the nodes of a cluster that failed.
	Retain bool
	// NodeImage, if set, gets a node image into the engine, and returns the name
	// that it has there.
	NodeImage func(ctx context.Context, cluster, image string) (string, error)
}

// Name returns the name that kind would give a cluster.
func Name(flag, configured string) string {
	return cmp.Or(flag, os.Getenv("KIND_CLUSTER_NAME"), configured, kind.DefaultName)
}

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

// Validate finds what is wrong with the options before anything is started.
func (o CreateOptions) Validate() error {
	config, _, err := o.kindConfig()
	if err != nil {
		return err
	}
	return checkName(config.Name)
}

// kindConfig returns the config with its name, nodes and images spelled out.
func (o CreateOptions) kindConfig() (*v1alpha4.Cluster, containerd.Legacy, error) {
	if o.Config == nil {
		var err error
		if o.Config, err = kindcfg.Parse(nil); err != nil {
			return nil, containerd.Legacy{}, err
		}
	}
	config, err := o.Config.Cluster()
	if err != nil {
		return nil, containerd.Legacy{}, err
	}
	v1alpha4.SetDefaultsCluster(config)
	config.Name = Name(o.Name, config.Name)
	for i := range config.Nodes {
		config.Nodes[i].Image = cmp.Or(o.Image, config.Nodes[i].Image)
	}
	return config, o.Config.Legacy(), nil
}

func (o CreateOptions) ensureImages(ctx context.Context, config *v1alpha4.Cluster) error {
	if o.NodeImage == nil {
		return nil
	}
	names := map[string]string{}
	for i, node := range config.Nodes {
		if names[node.Image] == "" {
			name, err := o.NodeImage(ctx, config.Name, node.Image)
			if err != nil {
				return err
			}
			names[node.Image] = name
		}
		config.Nodes[i].Image = names[node.Image]
	}
	return nil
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
	want, err := m.wiring(ctx)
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

// Delete removes a cluster and its kubeconfig entry, and reports whether it
// was there.
func (m *Manager) Delete(ctx context.Context, name, kubeconfig string) (bool, error) {
	provider, err := m.provider()
	if err != nil {
		return false, err
	}
	unlock, err := m.lock(ctx, name)
	if err != nil {
		return false, err
	}
	defer unlock()
	_, missing := m.Get(ctx, name)
	return missing == nil, kindError(provider.Delete(name, kubeconfig))
}

func (m *Manager) lock(ctx context.Context, name string) (unlock func(), err error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	return m.State.Lock(ctx, "cluster-"+name)
}

func checkName(name string) error {
	if !namePattern.MatchString(name) {
		return fmt.Errorf("%q is not a cluster name: use lower-case letters, digits, dots and dashes", name)
	}
	return nil
}
