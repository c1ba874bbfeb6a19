package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/docker/docker/api/types/container"

	"github.com/kreg-dev/kreg/internal/host/engine"
)

// Attached returns the clusters in which some node, running or not, is wired to
// the registry, each with its Project.
func (m *Manager) Attached(ctx context.Context) ([]Cluster, error) {
	clusters, err := m.List(ctx)
	if err != nil {
		return nil, err
	}
	isAttached := make([]bool, len(clusters))
	errs := make([]error, len(clusters))
	var wg sync.WaitGroup
	for i, c := range clusters {
		wg.Go(func() { clusters[i].Project, isAttached[i], errs[i] = m.owner(ctx, c) })
	}
	wg.Wait()
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	var attached []Cluster
	for i, c := range clusters {
		if isAttached[i] {
			attached = append(attached, c)
		}
	}
	return attached, nil
}

// owner returns the project of a cluster's first wired node.
func (m *Manager) owner(ctx context.Context, c Cluster) (project string, attached bool, err error) {
	for _, node := range c.Nodes {
		text, err := m.Engine.ReadFile(ctx, node.Name, "/"+m.recordPath())
		if err == nil {
			// Wiring the node reports a record that is too new.
			wiring, _ := decodeRecord(text)
			return wiring.Project, true, nil
		}
		if engine.IsNotFound(err) {
			if dir, ok := m.mountOf(node); ok {
				return readMount(dir).Project, true, nil
			}
			continue
		}
		// A node that is being deleted fails in many ways.
		if m.stateOf(ctx, node) != nodeDeleted {
			return "", false, fmt.Errorf("asking the engine whether the node %s is attached: %w", node.Name, err)
		}
	}
	return "", false, nil
}

// nodeState is what has become of a node since it was listed.
type nodeState int

const (
	// nodeUnknown means that the engine did not say.
	nodeUnknown nodeState = iota
	nodeRunning
	nodeStopped
	nodeDeleted
)

func (m *Manager) stateOf(ctx context.Context, node Node) nodeState {
	details, err := m.Engine.ContainerInspect(ctx, node.Name)
	switch {
	case engine.IsNotFound(err):
		return nodeDeleted
	case err != nil:
		return nodeUnknown
	case details.State.Status == container.StateRemoving, details.State.Status == container.StateDead:
		return nodeDeleted
	case details.State.Running:
		return nodeRunning
	default:
		return nodeStopped
	}
}
