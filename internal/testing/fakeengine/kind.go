package fakeengine

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/docker/docker/api/types/container"
	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"
	"sigs.k8s.io/kind/pkg/cluster/constants"

	"github.com/kreg-dev/kreg/containerd"
)

const (
	clusterLabel = "io.x-k8s.kind.cluster"
	roleLabel    = "io.x-k8s.kind.role"
	// NodeImage is the image of the nodes of [Engine.AddCluster].
	NodeImage = "kindest/node:v1.34.0"
	// LoadBalancerImage is the image that kind runs before several control planes.
	LoadBalancerImage = "docker.io/envoyproxy/envoy:v1.36.2"
)

// AddCluster adds a cluster as plain kind would have made it some time ago. Its
// nodes are NAME-control-plane, NAME-worker, NAME-worker2 and so on.
func (e *Engine) AddCluster(name string, workers int) {
	config := &v1alpha4.Cluster{Name: name, Nodes: []v1alpha4.Node{{Role: v1alpha4.ControlPlaneRole, Image: NodeImage}}}
	for range workers {
		config.Nodes = append(config.Nodes, v1alpha4.Node{Role: v1alpha4.WorkerRole, Image: NodeImage})
	}
	for _, c := range plan(config) {
		c.Log = BootLog
		e.Add(c)
	}
}

// plan returns the containers of a cluster, before they boot.
func plan(config *v1alpha4.Cluster) []Container {
	var containers []Container
	counts := map[string]int{}
	add := func(role, image string) *Container {
		name := config.Name + "-" + role
		counts[role]++
		if counts[role] > 1 {
			name += strconv.Itoa(counts[role])
		}
		labels := map[string]string{clusterLabel: config.Name, roleLabel: role}
		containers = append(containers, Container{
			Name:     name,
			Config:   container.Config{Image: image, Labels: labels, Tty: true},
			Networks: []string{"kind"},
		})
		return &containers[len(containers)-1]
	}
	for _, node := range config.Nodes {
		c := add(string(node.Role), node.Image)
		toml := "version = 2\n"
		if slices.Contains(config.ContainerdConfigPatches, containerd.ConfigPatch) {
			toml += containerd.ConfigPatch
		}
		c.Files = map[string]string{"/etc/containerd/config.toml": toml}
		for _, mount := range node.ExtraMounts {
			c.HostConfig.Binds = append(c.HostConfig.Binds, mount.HostPath+":"+mount.ContainerPath)
		}
	}
	if counts[constants.ControlPlaneNodeRoleValue] > 1 {
		add(constants.ExternalLoadBalancerNodeRoleValue, LoadBalancerImage)
	}
	return containers
}

// Kind does to the fake engine what kind does to a real one. It is a value for
// the field Kind of cluster.Manager.
type Kind struct {
	Engine *Engine
	// Checked, if set, runs when kind has found that the name is free.
	Checked func()
	// Booting, if set, runs when the containers have started, and Booted when
	// their systemd is up. An error from either fails the creation.
	Booting, Booted func() error
}

// Create makes a cluster's containers, and leaves them when it fails.
func (k Kind) Create(config *v1alpha4.Cluster, _ string, _ time.Duration) error {
	if len(k.members(config.Name)) > 0 {
		return fmt.Errorf("node(s) already exist for a cluster with the name %q", config.Name)
	}
	if k.Checked != nil {
		k.Checked()
	}
	for _, c := range plan(config) {
		if slices.Contains(k.Engine.Containers(), c.Name) {
			return errors.New(k.Engine.nameConflict(c.Name))
		}
		c.StartedAt = time.Now()
		k.Engine.Add(c)
	}
	if k.Booting != nil {
		if err := k.Booting(); err != nil {
			return err
		}
	}
	for _, c := range k.members(config.Name) {
		k.Engine.locked(func() { c.Log += BootLog })
	}
	if k.Booted != nil {
		return k.Booted()
	}
	return nil
}

// Delete removes all containers of a cluster.
func (k Kind) Delete(name, _ string) error {
	for _, c := range k.members(name) {
		k.Engine.locked(func() { k.Engine.remove(c) })
	}
	return nil
}

// ExportKubeconfig writes nothing.
func (k Kind) ExportKubeconfig(_, _ string) error { return nil }

func (k Kind) members(name string) []*Container {
	k.Engine.mu.Lock()
	defer k.Engine.mu.Unlock()
	isOther := func(c *Container) bool { return c.Config.Labels[clusterLabel] != name }
	return slices.DeleteFunc(slices.Clone(k.Engine.containers), isOther)
}
