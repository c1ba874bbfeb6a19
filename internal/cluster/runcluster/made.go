package runcluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kreg-dev/kreg/internal/cluster"
)

// beforeStart wires a node that has never run.
func (s *Set) beforeStart(ctx context.Context, node cluster.Node) error {
	c := s.remake(node.Cluster)
	err := s.Manager.Registry.ClaimCluster(ctx, s.RunID, node.Cluster)
	if err == nil {
		err = s.Manager.WireCreated(ctx, node)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return s.settle(c, node, err)
}

// beforeKindStep follows kind by the programs that it runs on a node. It patches
// containerd, runs kubeadm, then kubectl, and reads the kubeconfig last.
func (s *Set) beforeKindStep(ctx context.Context, c *member, node cluster.Node, command []string) error {
	switch {
	case hasPrefix(command, "kubeadm", "init"), hasPrefix(command, "kubeadm", "join"):
		return s.beforeKubeadm(ctx, c, node)
	case hasPrefix(command, "kubectl"):
		s.announce(c, node)
	case hasPrefix(command, "cat", "/etc/kubernetes/admin.conf"):
		s.announce(c, node)
		return s.finish(ctx, c, node.Cluster)
	}
	return nil
}

func hasPrefix(command []string, words ...string) bool {
	return len(command) >= len(words) && slices.Equal(command[:len(words)], words)
}

func (s *Set) beforeKubeadm(ctx context.Context, c *member, node cluster.Node) error {
	err := s.Manager.WireBooted(ctx, node)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.initialized = true
	if err != nil {
		return s.settle(c, node, err)
	}
	s.begin(c, false, func(ctx context.Context) error {
		if err := s.Manager.CheckPods(ctx, node); err != nil {
			return fmt.Errorf("the run does not cover the pods on %s: %w", node.Name, err)
		}
		return nil
	})
	if s.Offline {
		s.begin(c, true, func(ctx context.Context) error { return s.checkSeal(ctx, node) })
	}
	return nil
}

// checkSeal asks more than once, since the node may just be lifting the seal of the run before.
func (s *Set) checkSeal(ctx context.Context, node cluster.Node) error {
	const tries, pause = 10, 200 * time.Millisecond
	for range tries {
		sealed, err := s.Manager.CheckSeal(ctx, node)
		if err != nil {
			return fmt.Errorf("node %s: %w", node.Name, err)
		}
		if sealed {
			return nil
		}
		time.Sleep(pause)
	}
	return fmt.Errorf("node %s is not sealed: see `kreg doctor`", node.Name)
}

// settle notes how a step of wiring a node went. The caller holds c.mu.
func (s *Set) settle(c *member, node cluster.Node, err error) error {
	if err != nil {
		return s.notCovered(c, node.Cluster, fmt.Errorf("node %s: %w", node.Name, err))
	}
	c.covered = !c.reported
	return nil
}

// announce gives a new cluster its ConfigMap, once: the suite may replace it with its own.
func (s *Set) announce(c *member, node cluster.Node) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.announced || !c.initialized || !c.covered || !node.ControlPlane {
		return
	}
	c.announced = true
	s.begin(c, false, func(ctx context.Context) error { return s.Manager.Announce(ctx, node) })
}

// finish holds kind back until the cluster's tasks are done.
func (s *Set) finish(ctx context.Context, c *member, name string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	var failures []error
	for _, t := range c.tasks {
		err := t.finish(ctx)
		if err != nil && t.required {
			failures = append(failures, s.notCovered(c, name, err))
		} else if err != nil {
			s.Manager.Log.Warn(err)
		}
	}
	c.tasks = nil
	return errors.Join(failures...)
}
