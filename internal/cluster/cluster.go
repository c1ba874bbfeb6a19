// Package cluster owns the kind clusters of one registry: it makes them, wires
// their nodes to the registry, and keeps that wiring current.
//
// It keeps no list. A cluster is attached, and belongs to a project, when its
// nodes say so, which stays true when kind or docker deletes it.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/sirupsen/logrus"
	"sigs.k8s.io/kind/pkg/cluster/constants"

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
	// Pods says whether nodes are to be wired for pods too. With nil, each stays as it is.
	Pods *bool
	// Kind, if set, takes the place of kind itself.
	Kind Kind
}

// Cluster is a kind cluster.
type Cluster struct {
	Name  string
	Nodes []Node
	// LoadBalancer is the container in front of several control planes, or "".
	// It is no node: it has neither a kubelet nor, in some versions, a shell.
	LoadBalancer string
	// Project is the folder, or api.NoProject, that an attached cluster belongs to.
	// It is empty if a kreg that served one project at a time wired the cluster,
	// and in the results of List and Get.
	Project string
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
	containers, err := m.kindContainers(ctx)
	if err != nil {
		return nil, err
	}
	var clusters []Cluster
	for _, name := range slices.Sorted(maps.Keys(containers)) {
		if c := newCluster(name, containers[name]); len(c.Nodes) > 0 {
			clusters = append(clusters, c)
		}
	}
	return clusters, nil
}

// kindContainers returns kind's containers, running or not, by cluster.
func (m *Manager) kindContainers(ctx context.Context) (map[string][]container.Summary, error) {
	labelled := filters.NewArgs(filters.Arg("label", clusterLabel))
	containers, err := m.Engine.ContainerList(ctx, container.ListOptions{All: true, Filters: labelled})
	if err != nil {
		return nil, fmt.Errorf("listing kind's containers: %w", err)
	}
	byCluster := map[string][]container.Summary{}
	for _, c := range containers {
		name := c.Labels[clusterLabel]
		byCluster[name] = append(byCluster[name], c)
	}
	return byCluster, nil
}

func newCluster(name string, containers []container.Summary) Cluster {
	c := Cluster{Name: name}
	for _, member := range containers {
		switch member.Labels[roleLabel] {
		case constants.ControlPlaneNodeRoleValue, constants.WorkerNodeRoleValue:
			c.Nodes = append(c.Nodes, newNode(member))
		case constants.ExternalLoadBalancerNodeRoleValue:
			c.LoadBalancer = engine.ContainerName(member)
		}
	}
	slices.SortFunc(c.Nodes, func(a, b Node) int { return strings.Compare(a.Name, b.Name) })
	return c
}

// ErrNotFound is the error of [Manager.Get] for a cluster that is not there.
var ErrNotFound = errors.New("there is no kind cluster")

// Get returns the cluster of that name.
func (m *Manager) Get(ctx context.Context, name string) (Cluster, error) {
	clusters, err := m.List(ctx)
	if err != nil {
		return Cluster{}, err
	}
	for _, c := range clusters {
		if c.Name == name {
			return c, nil
		}
	}
	if len(clusters) == 0 {
		return Cluster{}, fmt.Errorf("%w %q: make one with `kreg cluster create`", ErrNotFound, name)
	}
	others := strings.Join(Names(clusters), ", ")
	return Cluster{}, fmt.Errorf("%w %q: choose one of %s with --name", ErrNotFound, name, others)
}

// Kubectl runs kubectl as the cluster's administrator. It runs inside a
// control-plane node, so it needs neither a kubeconfig nor a route to the API
// server.
func (m *Manager) Kubectl(ctx context.Context, c Cluster, stdin []byte, args ...string) ([]byte, error) {
	command := append([]string{"kubectl", "--kubeconfig=/etc/kubernetes/admin.conf"}, args...)
	for _, node := range c.Nodes {
		if node.ControlPlane && node.Running {
			return m.Exec(ctx, node, stdin, command...)
		}
	}
	return nil, fmt.Errorf("no control-plane node of the cluster %s is running", c.Name)
}

// lock waits until no other kreg works on the cluster of that name.
func (m *Manager) lock(ctx context.Context, name string) (unlock func(), err error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	return m.State.Lock(ctx, "cluster-"+name)
}
