package cluster

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/container"

	"github.com/kreg-dev/kreg/containerd"
	"github.com/kreg-dev/kreg/internal/cluster/criconfig"
)

// These are the steps of wiring a cluster that another program's kind is making:
// WireCreated and WireBooted for each node, and then Announce.

// NodeOf returns the node that a container is, if it is one.
func NodeOf(details container.InspectResponse) (Node, bool) {
	name := details.Config.Labels[clusterLabel]
	c := newCluster(name, []container.Summary{{
		Names:           []string{details.Name},
		Labels:          details.Config.Labels,
		State:           details.State.Status,
		Mounts:          details.Mounts,
		NetworkSettings: &container.NetworkSettingsSummary{Networks: details.NetworkSettings.Networks},
	}})
	if name == "" || len(c.Nodes) == 0 {
		return Node{}, false
	}
	return c.Nodes[0], true
}

// IsKindContainer reports whether labels are those of a node or a load balancer.
func IsKindContainer(labels map[string]string) bool { return labels[clusterLabel] != "" }

// WireCreated writes the wiring into a node that has never run, which spares it a
// restart of containerd. What it cannot write yet is left to [Manager.WireBooted].
func (m *Manager) WireCreated(ctx context.Context, node Node) error {
	registry, err := m.endpoint(ctx)
	if err != nil {
		return err
	}
	if err := m.join(ctx, registry, []Node{node}); err != nil {
		return err
	}
	want, err := m.wiring(ctx, m.Project)
	if err != nil {
		return err
	}
	want.Endpoint = registry.address
	want.Cluster = node.Cluster

	details, err := m.Engine.ContainerInspect(ctx, node.Name)
	if err != nil {
		return err
	}
	write, err := m.filesBeforeBoot(ctx, details, want)
	if err != nil {
		return err
	}
	archive, err := pack(write)
	if err != nil {
		return err
	}
	err = m.Engine.CopyToContainer(ctx, node.Name, "/", bytes.NewReader(archive), container.CopyToContainerOptions{})
	if err != nil {
		return fmt.Errorf("writing containerd's configuration: %w", err)
	}
	return nil
}

func (m *Manager) filesBeforeBoot(
	ctx context.Context, node container.InspectResponse, want containerd.Wiring,
) (files, error) {
	have, err := m.copyConfiguration(ctx, node.ID)
	if err != nil {
		return nil, fmt.Errorf("reading containerd's configuration: %w", err)
	}
	plan, err := newPlan(have, node.Config.Env, want, m.recordPath())
	if err != nil {
		return nil, err
	}
	plan.planPods(have, want, m.Pods)
	// The node's entrypoint edits config.toml with sed, and would miss what an encoder has respelled.
	delete(plan.write, configPath)
	if config, ok := criconfig.Append(string(have[configPath])); ok {
		plan.write[configPath] = []byte(config)
	}
	// The engine would write through a mount, into the user's own files.
	maps.DeleteFunc(plan.write, func(name string, _ []byte) bool { return isMounted(name, node.Mounts) })
	return plan.write, nil
}

// copyConfiguration returns containerd's folder from a node that need not run.
func (m *Manager) copyConfiguration(ctx context.Context, node string) (files, error) {
	dir := path.Dir(configPath)
	stream, _, err := m.Engine.CopyFromContainer(ctx, node, "/"+dir)
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	archive, err := io.ReadAll(stream)
	if err != nil {
		return nil, err
	}
	inside, err := unpack(archive)
	if err != nil {
		return nil, err
	}
	found := files{}
	for name, content := range inside {
		found[path.Join(path.Dir(dir), name)] = content
	}
	return found, nil
}

func isMounted(name string, mounts []container.MountPoint) bool {
	return slices.ContainsFunc(mounts, func(mount container.MountPoint) bool {
		return strings.HasPrefix("/"+name+"/", path.Clean(mount.Destination)+"/")
	})
}

// WireBooted finishes a node's wiring once kind has applied the user's containerd
// patches, which may have undone some of it. It fails unless the node reaches the registry.
func (m *Manager) WireBooted(ctx context.Context, node Node) error {
	want, err := m.wiring(ctx, m.Project)
	if err != nil {
		return err
	}
	plan, err := m.wire(ctx, node, want)
	if err != nil {
		return err
	}
	if node.ControlPlane {
		m.explain(Cluster{Name: node.Cluster}, plan)
	}
	return m.Reach(ctx, node, plan.Endpoint)
}

// Announce applies the ConfigMap, by a control-plane node on which kubeadm has finished.
func (m *Manager) Announce(ctx context.Context, node Node) error {
	address, err := m.Endpoint(ctx)
	if err != nil {
		return err
	}
	return m.applyConfigMap(ctx, Cluster{Name: node.Cluster, Nodes: []Node{node}}, address)
}
