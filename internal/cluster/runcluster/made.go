package runcluster

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/kreg-dev/kreg/internal/cluster"
)

// announceTimeout bounds the wait for an API server that does not answer.
const announceTimeout = time.Minute

// beforeStart wires a node that has never run.
func (s *Set) beforeStart(ctx context.Context, node cluster.Node) error {
	c := s.remake(node.Cluster)
	err := s.Manager.Registry.ClaimCluster(ctx, s.RunID, node.Cluster)
	if err == nil {
		err = s.Manager.WireCreated(ctx, node)
	}
	return s.settle(c, node, err)
}

// beforeKindStep follows kind by the programs that it runs on a node. All its
// releases patch containerd, run kubeadm, then kubectl, and read the kubeconfig last.
func (s *Set) beforeKindStep(ctx context.Context, c *member, node cluster.Node, command []string) error {
	switch {
	case hasPrefix(command, "kubeadm", "init"), hasPrefix(command, "kubeadm", "join"):
		c.mu.Lock()
		c.initialized = true
		c.mu.Unlock()
		return s.settle(c, node, s.Manager.WireBooted(ctx, node))
	case hasPrefix(command, "kubectl"):
		s.announcing.Go(func() {
			if err := s.announce(context.WithoutCancel(ctx), c, node); err != nil {
				s.Manager.Log.Debugf("Trying again when kind is done: %v", err)
			}
		})
	case hasPrefix(command, "cat", "/etc/kubernetes/admin.conf"):
		// The suite can do without the ConfigMap, and kind would fail with this command.
		if err := s.announce(ctx, c, node); err != nil {
			s.Manager.Log.Warn(err)
		}
	}
	return nil
}

func hasPrefix(command []string, words ...string) bool {
	return len(command) >= len(words) && slices.Equal(command[:len(words)], words)
}

// settle notes how a step of wiring a node went.
func (s *Set) settle(c *member, node cluster.Node, err error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil {
		return s.notCovered(c, node.Cluster, fmt.Errorf("node %s: %w", node.Name, err))
	}
	c.covered = !c.reported
	return nil
}

// announce gives a new cluster its ConfigMap, once: the suite may replace it with its own.
func (s *Set) announce(ctx context.Context, c *member, node cluster.Node) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.announced || !c.initialized || !c.covered || !node.ControlPlane {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, announceTimeout)
	defer cancel()
	err := s.Manager.Announce(ctx, node)
	c.announced = err == nil
	return err
}
