package cluster

import (
	"context"
	"fmt"
	"slices"

	"github.com/kreg-dev/kreg/internal/image/imageref"
)

// namesPerCommand keeps a command line far below the kernel's limit.
const namesPerCommand = 500

// Forget makes the running nodes of clusters forget what tags meant, so that
// even a pod with IfNotPresent asks the registry again. Running pods, and the
// layers on the nodes, are not affected.
func (m *Manager) Forget(ctx context.Context, clusters []Cluster, tags []imageref.Ref) error {
	names := spellings(m.Registry.Home(), tags)
	var nodes []Node
	for _, c := range clusters {
		nodes = append(nodes, c.Nodes...)
	}
	err := m.eachRunningNode(ctx, nodes, func(node Node) error {
		return m.removeImageNames(ctx, node, names)
	})
	if err != nil {
		return fmt.Errorf("pods with IfNotPresent may still get the old image: %w", err)
	}
	return nil
}

func (m *Manager) removeImageNames(ctx context.Context, node Node, names []string) error {
	// ctr only warns of a name that the node does not have.
	remove := []string{"ctr", "--namespace=k8s.io", "images", "rm"}
	for batch := range slices.Chunk(names, namesPerCommand) {
		if _, err := m.Exec(ctx, node, nil, slices.Concat(remove, batch)...); err != nil {
			return err
		}
	}
	return nil
}

// spellings returns each name under which a node may hold the tags of refs.
func spellings(home imageref.Home, refs []imageref.Ref) []string {
	var names []string
	for _, ref := range refs {
		if ref.Tag == "" {
			continue
		}
		if _, _, ok := ref.Upstream(); ok {
			names = append(names, ref.WithDigest("").String())
		}
		for _, host := range []string{"localhost", "127.0.0.1", home.ContainerName()} {
			names = append(names, fmt.Sprintf("%s:%d/%s:%s", host, home.Port, ref.Repository, ref.Tag))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
