package cluster

import (
	"context"
	"fmt"
	"strconv"

	"github.com/kreg-dev/kreg/internal/image/imageref"
)

// ForgetTags makes the nodes of the attached clusters forget what the tags of
// refs meant, so that even a pod with IfNotPresent asks the registry again.
// Running pods, and the layers on the nodes, are not affected.
func (m *Manager) ForgetTags(ctx context.Context, refs ...imageref.Ref) error {
	names := spellings(m.Registry.Home(), refs)
	if len(names) == 0 {
		return nil
	}
	clusters, err := m.Attached(ctx)
	if err != nil {
		return err
	}
	var nodes []Node
	for _, c := range clusters {
		nodes = append(nodes, c.Nodes...)
	}
	err = eachNode(nodes, func(node Node) error {
		// ctr only warns of a name that the node does not have.
		_, err := m.Engine.Exec(ctx, node.Name, nil, append([]string{"ctr", "--namespace=k8s.io", "images", "rm"}, names...)...)
		if err != nil && m.gone(ctx, node) {
			return nil
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("pods with IfNotPresent may still get the old image: %w", err)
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
			names = append(names, host+":"+strconv.Itoa(home.Port)+"/"+ref.Repository+":"+ref.Tag)
		}
	}
	return names
}
