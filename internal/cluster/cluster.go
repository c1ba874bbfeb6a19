// Package cluster owns the kind clusters of one registry: it makes them, wires
// their nodes to the registry, and keeps that wiring current.
//
// It keeps no list. A cluster is attached when its nodes say so, which stays
// true when kind or docker deletes it.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/sirupsen/logrus"
	"sigs.k8s.io/kind/pkg/cluster/constants"

	"github.com/kreg-dev/kreg/containerd"
	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/host/engine"
	"github.com/kreg-dev/kreg/internal/host/statedir"
)

// The labels that kind gives its containers.
const (
	clusterLabel = "io.x-k8s.kind.cluster"
	roleLabel    = "io.x-k8s.kind.role"
)

// Manager works on the clusters of one engine, for one registry.
type Manager struct {
	// Engine is nil on a machine that has none, and so has no clusters.
	Engine   *engine.Engine
	Registry *client.Client
	State    statedir.Dir
	Log      logrus.FieldLogger
	// Project is the folder, or api.NoProject, for which Create, Attach and Mount wire.
	Project string
	// NodeAddress is the HOST:PORT at which nodes find the registry. When it is
	// empty, a cluster keeps its own, or the registry's container is looked for.
	NodeAddress string
}

// Cluster is a kind cluster.
type Cluster struct {
	Name  string
	Nodes []Node
	// Project is the folder, or api.NoProject, that an attached cluster belongs to.
	// It is empty if a kreg that served one project at a time wired the cluster,
	// and in the results of List and Get.
	Project string
}

// Node is a container that runs a kubelet.
type Node struct {
	Name         string
	Cluster      string
	ControlPlane bool
	Running      bool

	networks []string
	// hostsMount is the source of a mount at containerd.HostsDir.
	hostsMount string
}

// Context returns the name that kind gives the cluster in a kubeconfig.
func (c Cluster) Context() string { return "kind-" + c.Name }

// Names returns the names of clusters.
func Names(clusters []Cluster) []string {
	names := make([]string, len(clusters))
	for i, c := range clusters {
		names[i] = c.Name
	}
	return names
}

// List returns all of the engine's kind clusters, sorted by name.
func (m *Manager) List(ctx context.Context) ([]Cluster, error) {
	if m.Engine == nil {
		return nil, nil
	}
	containers, err := m.Engine.ContainerList(ctx, container.ListOptions{All: true, Filters: filters.NewArgs(filters.Arg("label", clusterLabel))})
	if err != nil {
		return nil, fmt.Errorf("listing kind's containers: %w", err)
	}
	var nodes []Node
	for _, c := range containers {
		// The load balancer of a cluster with several control planes has no shell.
		if role := c.Labels[roleLabel]; role == constants.ControlPlaneNodeRoleValue || role == constants.WorkerNodeRoleValue {
			nodes = append(nodes, newNode(c))
		}
	}
	slices.SortFunc(nodes, func(a, b Node) int { return cmp.Or(cmp.Compare(a.Cluster, b.Cluster), cmp.Compare(a.Name, b.Name)) })
	var clusters []Cluster
	for _, node := range nodes {
		if len(clusters) == 0 || clusters[len(clusters)-1].Name != node.Cluster {
			clusters = append(clusters, Cluster{Name: node.Cluster})
		}
		last := &clusters[len(clusters)-1]
		last.Nodes = append(last.Nodes, node)
	}
	return clusters, nil
}

func newNode(c container.Summary) Node {
	node := Node{
		Name:         containerName(c),
		Cluster:      c.Labels[clusterLabel],
		ControlPlane: c.Labels[roleLabel] == constants.ControlPlaneNodeRoleValue,
		Running:      c.State == container.StateRunning,
	}
	if c.NetworkSettings != nil {
		for name := range c.NetworkSettings.Networks {
			node.networks = append(node.networks, name)
		}
	}
	for _, mount := range c.Mounts {
		if mount.Destination == containerd.HostsDir {
			node.hostsMount = mount.Source
		}
	}
	return node
}

func containerName(c container.Summary) string {
	for _, name := range c.Names {
		// The other names are those of links.
		if name = strings.TrimPrefix(name, "/"); !strings.Contains(name, "/") {
			return name
		}
	}
	return c.ID
}

// ErrNotFound is the error of [Manager.Get] for a cluster that is not there.
var ErrNotFound = errors.New("there is no kind cluster")

// Get returns the cluster of that name.
func (m *Manager) Get(ctx context.Context, name string) (Cluster, error) {
	clusters, err := m.List(ctx)
	if err != nil {
		return Cluster{}, err
	}
	if at := slices.IndexFunc(clusters, func(c Cluster) bool { return c.Name == name }); at >= 0 {
		return clusters[at], nil
	}
	if len(clusters) == 0 {
		return Cluster{}, fmt.Errorf("%w %q: make one with `kreg cluster create`", ErrNotFound, name)
	}
	return Cluster{}, fmt.Errorf("%w %q: choose one of %s with --name", ErrNotFound, name, strings.Join(Names(clusters), ", "))
}

// Kubectl runs kubectl as the cluster's administrator. It runs inside a
// control-plane node, so it needs neither a kubeconfig nor a route to the API
// server.
func (m *Manager) Kubectl(ctx context.Context, c Cluster, stdin []byte, args ...string) ([]byte, error) {
	at := slices.IndexFunc(c.Nodes, func(node Node) bool { return node.ControlPlane && node.Running })
	if at < 0 {
		return nil, fmt.Errorf("no control-plane node of the cluster %s is running", c.Name)
	}
	return m.Engine.Exec(ctx, c.Nodes[at].Name, stdin, append([]string{"kubectl", "--kubeconfig=/etc/kubernetes/admin.conf"}, args...)...)
}

// eachNode calls do for all nodes at once, and reports every failure.
func eachNode(nodes []Node, do func(Node) error) error {
	errs := make([]error, len(nodes))
	var wg sync.WaitGroup
	for i, node := range nodes {
		wg.Go(func() {
			if err := do(node); err != nil {
				errs[i] = fmt.Errorf("node %s: %w", node.Name, err)
			}
		})
	}
	wg.Wait()
	return errors.Join(errs...)
}

// eachRunningNode is like eachNode, but passes over the nodes that are stopped,
// or that get stopped or deleted meanwhile.
func (m *Manager) eachRunningNode(ctx context.Context, nodes []Node, do func(Node) error) error {
	return eachNode(nodes, func(node Node) error {
		if !node.Running {
			return nil
		}
		err := do(node)
		if err == nil {
			return nil
		}
		if state := m.stateOf(ctx, node); state == nodeStopped || state == nodeDeleted {
			return nil
		}
		return err
	})
}

func (m *Manager) lock(ctx context.Context, name string) (unlock func(), err error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	return m.State.Lock(ctx, "cluster-"+name)
}
