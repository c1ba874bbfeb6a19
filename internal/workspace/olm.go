package workspace

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/kreg-dev/kreg/internal/cluster"
	"github.com/kreg-dev/kreg/internal/kube"
	"github.com/kreg-dev/kreg/internal/operator/olm"
	"github.com/kreg-dev/kreg/internal/operator/olmrelease"
)

// olmTimeout bounds the install of OLM, unless the cluster's own wait is longer.
const olmTimeout = 10 * time.Minute

// CreateClusterWithOLM is CreateCluster, followed by the install of a release of OLM
// unless that is zero. If only the install fails, the error comes with the cluster.
func (w *Workspace) CreateClusterWithOLM(
	ctx context.Context, options cluster.CreateOptions, release olmrelease.Release,
) (Cluster, error) {
	if release.API == "" {
		return w.CreateCluster(ctx, options)
	}
	if err := options.Validate(); err != nil {
		return Cluster{}, UsageErrorf("%w", err)
	}
	// Downloads need the daemon.
	if _, err := w.registryForNodes(ctx); err != nil {
		return Cluster{}, err
	}
	fetch := sync.OnceValues(func() (*olmrelease.Manifests, error) { return olmrelease.Fetch(ctx, w.gateway, release) })
	// A mistyped version should not wait behind a cluster. An export's files, though, arrive while that boots.
	if options.Archive == "" {
		if _, err := fetch(); err != nil {
			return Cluster{}, err
		}
	}
	pods := w.options.Pods
	// OLM v1 pulls catalogs and bundles from inside its own pods.
	if pods == nil && release.API == olm.V1 {
		pods = new(true)
	}
	made, err := w.createCluster(ctx, options, pods)
	if err != nil {
		return Cluster{}, err
	}
	manifests, err := fetch()
	if err != nil {
		return made, err
	}
	client, err := kube.Connect(w.withDiagnosis(kube.Options{Kubeconfig: options.Kubeconfig, Context: made.Context}))
	if err != nil {
		return made, fmt.Errorf("installing OLM: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, max(olmTimeout, options.Wait))
	defer cancel()
	installed, err := manifests.Install(ctx, client, w.log)
	if err != nil {
		return made, err
	}
	made.OLM = &installed
	return made, nil
}
