package runcluster

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/cluster"
)

// takeProjectClusters takes in the project's clusters before the suite starts.
// kubectl does not pass the engine, so nothing would show that it uses one.
func (s *Set) takeProjectClusters(ctx context.Context) error {
	attached, err := s.Manager.Attached(ctx)
	if err != nil {
		return err
	}
	var failures []error
	for _, found := range attached {
		if found.Project == s.Manager.Project {
			failures = append(failures, s.takeIfFree(ctx, found))
		}
	}
	return errors.Join(failures...)
}

// takeIfFree leaves a cluster to the run beside this one that made it.
func (s *Set) takeIfFree(ctx context.Context, found cluster.Cluster) error {
	free, err := s.Manager.Registry.ClaimFreeCluster(ctx, s.RunID, found.Name)
	if err != nil {
		return err
	}
	c := s.member(found.Name)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.busy = !free
	// The claim covers the pulls of one that the suite starts, and the first exec does the rest.
	if c.busy || !isRunning(found) {
		return nil
	}
	if err := s.cover(ctx, found, true, s.Manager.Attach); err != nil {
		return s.notCovered(c, found.Name, err)
	}
	c.covered = true
	return nil
}

func isRunning(c cluster.Cluster) bool {
	return !slices.ContainsFunc(c.Nodes, func(node cluster.Node) bool { return !node.Running })
}

// beforeUse takes in a cluster that the run did not make, as `kind load` or
// `kind get kubeconfig` first runs a program on it.
func (s *Set) beforeUse(ctx context.Context, c *member, node cluster.Node) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.used {
		return nil
	}
	err := s.take(ctx, node)
	// The program may be that kreg's, as when kregtest attaches a cluster.
	if errors.Is(err, cluster.ErrBusy) {
		return nil
	}
	_, foreign := errors.AsType[foreignError](err)
	switch {
	case foreign:
		s.warn(c, node.Cluster, err)
	case err != nil:
		if err := s.notCovered(c, node.Cluster, err); err != nil {
			return err
		}
	}
	c.used = true
	c.covered = err == nil
	return nil
}

// foreignError is about a cluster that the run must not take from its owner.
type foreignError struct{ error }

func (s *Set) take(ctx context.Context, node cluster.Node) error {
	found, attached, err := s.lookUp(ctx, node.Cluster)
	if err != nil {
		return err
	}
	if attached && found.Project != s.Manager.Project {
		return foreignError{otherProject(found)}
	}
	if !attached {
		other, err := s.Manager.OtherRegistry(ctx, node)
		if err != nil {
			return err
		}
		if other != "" {
			return foreignError{fmt.Errorf("it pulls through the kreg at %s; %s", other, cure(found))}
		}
	}
	if err := s.Manager.Registry.ClaimCluster(ctx, s.RunID, found.Name); err != nil {
		return err
	}
	return s.cover(ctx, found, attached, s.Manager.TryAttach)
}

func (s *Set) lookUp(ctx context.Context, name string) (found cluster.Cluster, attached bool, err error) {
	all, err := s.Manager.Attached(ctx)
	if err != nil {
		return cluster.Cluster{}, false, err
	}
	if at := slices.Index(cluster.Names(all), name); at >= 0 {
		return all[at], true, nil
	}
	found, err = s.Manager.Get(ctx, name)
	return found, false, err
}

// attachFunc is one of the manager's ways to attach.
type attachFunc func(ctx context.Context, name string) (cluster.Cluster, error)

// cover wires what a claimed cluster lacks.
func (s *Set) cover(ctx context.Context, found cluster.Cluster, attached bool, attach attachFunc) error {
	podsWired, err := s.Manager.PodsWired(ctx, found)
	if err != nil {
		return err
	}
	if !attached || !podsWired {
		if _, err := attach(ctx, found.Name); err != nil {
			return err
		}
		s.Manager.Log.Infof("kreg: attached the cluster %s, and the pods that start in it from now on", found.Name)
	}
	if !s.Offline {
		return nil
	}
	for _, node := range found.Nodes {
		if !node.Running {
			continue
		}
		if err := s.checkSeal(ctx, node); err != nil {
			return err
		}
	}
	return nil
}

func otherProject(c cluster.Cluster) error {
	if c.Project == "" || c.Project == api.NoProject {
		return errors.New("it is not this project's; " + cure(c))
	}
	return fmt.Errorf("it belongs to the project in %s; %s", c.Project, cure(c))
}

func cure(c cluster.Cluster) string {
	return fmt.Sprintf("if the suite uses it, run `kreg cluster attach --name %s` first", c.Name)
}
