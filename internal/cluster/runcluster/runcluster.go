// Package runcluster owns the clusters of one `kreg run`. It watches the run's Docker
// requests, wires the nodes that any kind makes through them, and takes in the
// clusters that were there before.
package runcluster

import (
	"context"
	"fmt"
	"sync"

	"github.com/kreg-dev/kreg/internal/cluster"
)

// Options describe a run.
type Options struct {
	// Manager wires nodes and pods for the run's project, and talks to the real engine.
	Manager *cluster.Manager
	RunID   string
	Offline bool
	// Proxy is the value of the run's proxy variables.
	Proxy string
	// Port is the one that kreg holds on the engine's machine, or 0.
	Port int
}

// Set is a run's clusters. It is safe for concurrent use.
type Set struct {
	Options
	// userProxies are read at the start, since a Go test may then put the run's into its own environment.
	userProxies map[string]string
	// open ends with Close, and with it the tasks that working counts.
	open    context.Context
	close   context.CancelFunc
	working sync.WaitGroup

	mu     sync.Mutex
	byName map[string]*member
}

// member is what the run knows of one cluster.
type member struct {
	// made says that the run has seen the cluster's nodes start. It never changes.
	made bool

	// mu guards the rest, and is held while the cluster is attached or its tasks are awaited.
	mu sync.Mutex
	// used says that the suite has run a program on a node of a cluster that it did not make.
	used bool
	// busy says that the cluster was another run's when this one began.
	busy bool
	// covered says that the cluster is wired, and part of the run.
	covered bool
	// initialized says that kubeadm has begun, and announced that the ConfigMap is on its way.
	initialized, announced bool
	tasks                  []task
	// reported says that the run has named the cluster as not covered.
	reported bool
}

// Start makes the project's clusters part of the run. The caller closes the set.
func Start(ctx context.Context, options Options) (*Set, error) {
	s := &Set{Options: options, userProxies: userProxies(options.Manager.Engine), byName: map[string]*member{}}
	err := s.takeProjectClusters(ctx)
	if err != nil && s.Offline {
		return nil, err
	}
	if err != nil {
		s.Manager.Log.Warnf("the run may not cover the clusters that exist: %v", err)
	}
	s.open, s.close = context.WithCancel(context.WithoutCancel(ctx))
	return s, nil
}

// Close names the clusters that the suite may have used, and that the run did not cover.
func (s *Set) Close(ctx context.Context) {
	s.close()
	s.working.Wait()
	s.reportUncovered(ctx)
}

// member returns the cluster of that name, which it adds if it is new to the run.
func (s *Set) member(name string) *member {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byName[name] == nil {
		s.byName[name] = &member{}
	}
	return s.byName[name]
}

// remake forgets an earlier cluster of that name, unless its nodes are still being started.
func (s *Set) remake(name string) *member {
	known := s.member(name)
	known.mu.Lock()
	defer known.mu.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byName[name] == known && (!known.made || known.initialized) {
		s.byName[name] = &member{made: true}
	}
	return s.byName[name]
}

// notCovered is what follows when a cluster cannot be wired. Offline that is an
// error, since the cluster would use the network. The caller holds c.mu.
func (s *Set) notCovered(c *member, name string, cause error) error {
	c.covered = false
	if s.Offline {
		return fmt.Errorf("the cluster %s cannot be taken offline: %w", name, cause)
	}
	s.warn(c, name, cause)
	return nil
}

// warn names a cluster once. The caller holds c.mu.
func (s *Set) warn(c *member, name string, cause error) {
	if !c.reported {
		s.Manager.Log.Warnf("the run does not cover the cluster %s: %v", name, cause)
	}
	c.reported = true
}
