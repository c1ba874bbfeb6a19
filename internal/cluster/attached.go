package cluster

import (
	"context"
	"errors"
	"fmt"

	"github.com/kreg-dev/kreg/containerd"
	"github.com/kreg-dev/kreg/internal/base/parallel"
	"github.com/kreg-dev/kreg/internal/host/engine"
)

// Attached returns the clusters in which some node, running or not, is wired to
// the registry, each with its Project.
func (m *Manager) Attached(ctx context.Context) ([]Cluster, error) {
	clusters, err := m.List(ctx)
	if err != nil {
		return nil, err
	}
	wirings, errs := parallel.Map(len(clusters), clusters, func(c Cluster) (*containerd.Wiring, error) {
		return m.recordedWiring(ctx, c)
	})
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	var attached []Cluster
	for i, c := range clusters {
		if wirings[i] != nil {
			c.Project = wirings[i].Project
			attached = append(attached, c)
		}
	}
	return attached, nil
}

// recordedWiring returns how a cluster is wired, or nil if it is not attached.
// A node's own record outranks the folder that it was made with.
func (m *Manager) recordedWiring(ctx context.Context, c Cluster) (*containerd.Wiring, error) {
	for _, node := range c.Nodes {
		text, err := m.Engine.ReadFile(ctx, node.Name, "/"+m.recordPath())
		if err == nil {
			// Wiring the node reports a record that is too new.
			wiring, _ := decodeRecord(text)
			return &wiring, nil
		}
		if engine.IsNotFound(err) {
			if dir, ok := m.mountOf(node); ok {
				return new(readMount(dir)), nil
			}
			continue
		}
		// A node that is being deleted fails in many ways.
		if m.stateOf(ctx, node) != nodeDeleted {
			return nil, fmt.Errorf("asking the engine whether the node %s is attached: %w", node.Name, err)
		}
	}
	return nil, nil
}
