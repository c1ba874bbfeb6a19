package runcluster

import (
	"context"
	"errors"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kreg-dev/kreg/internal/cluster"
)

// reportTimeout bounds the wait for an engine that has hung during the run.
const reportTimeout = 30 * time.Second

// reportUncovered names what the suite may have used by kubectl alone: its current
// context, and any other in its kubeconfig that belongs to no project.
func (s *Set) reportUncovered(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, reportTimeout)
	defer cancel()
	config := loadKubeconfig()
	if len(config.Contexts) == 0 {
		return
	}
	clusters, err := s.Manager.List(ctx)
	if err != nil {
		s.Manager.Log.Warnf("the run cannot tell whether it covered every cluster: %v", err)
		return
	}
	for _, listed := range clusters {
		if config.Contexts[listed.Context()] != nil && isRunning(listed) {
			s.reportIfUncovered(ctx, listed.Name, config.CurrentContext == listed.Context())
		}
	}
}

func (s *Set) reportIfUncovered(ctx context.Context, name string, current bool) {
	c := s.member(name)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.covered || c.reported {
		return
	}
	found, attached, err := s.lookUp(ctx, name)
	switch {
	case errors.Is(err, cluster.ErrNotFound):
	case err != nil:
		s.warn(c, name, err)
	case !attached:
		s.warn(c, name, errors.New("it is not attached; "+cure(found)))
	case current && found.Project != s.Manager.Project:
		s.warn(c, name, otherProject(found))
	case current && c.busy:
		s.warn(c, name, errors.New("another run was using it; give each run a cluster and a KUBECONFIG of its own"))
	}
}

func loadKubeconfig() *clientcmdapi.Config {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.MigrationRules = nil // They write files.
	// What is wrong with one file is for kubectl to say, and the others still load.
	config, _ := rules.Load()
	if config == nil {
		return clientcmdapi.NewConfig()
	}
	return config
}
