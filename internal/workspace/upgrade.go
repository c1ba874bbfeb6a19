package workspace

import (
	"context"
	"errors"
	"fmt"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/kube"
	"github.com/kreg-dev/kreg/internal/operator/olmrelease"
	"github.com/kreg-dev/kreg/internal/operator/upgrade"
	"github.com/kreg-dev/kreg/internal/operator/upgrade/outcome"
	"github.com/kreg-dev/kreg/internal/operator/upgrade/pathcluster"
)

// TestUpgrade runs each path of a plan: in the cluster whose context options name,
// or else in a new one that belongs to the project. It supplies the options'
// Store, Gateway, Unwired, Env, Clusters and Log. A path that fails is in the report, and is
// not an error.
func (w *Workspace) TestUpgrade(
	ctx context.Context, options upgrade.Options, clusters pathcluster.Options,
) (*outcome.Report, error) {
	options.Store = upgrade.Store{Opener: w.pinnedSources(ctx)}
	options.Gateway = w.gateway
	options.Unwired = w.unwiredOLM
	options.Env = w.enclosing.Environ()
	options.Kube = w.withDiagnosis(options.Kube)
	options.LoadHint = func(ctx context.Context, image string) string { return w.loadHint(ctx, image, api.Failed) }
	options.Log = w.log
	if options.Kube.Context != "" {
		// A mistyped context should not wait behind the downloads.
		if _, err := kube.Connect(options.Kube); err != nil {
			return nil, err
		}
		return upgrade.Run(ctx, options)
	}

	template, err := pathcluster.New(options.Plan, clusters)
	if err != nil {
		return nil, err
	}
	if err := template.CheckPrefix(); err != nil {
		return nil, UsageErrorf("--cluster-prefix: %w", err)
	}
	release, err := olmrelease.Parse(options.Plan.Cluster.OLM)
	if err != nil {
		return nil, err
	}
	options.Clusters = pathClusters{workspace: w, template: template, olm: release}
	return upgrade.Run(ctx, options)
}

// pathClusters implements upgrade.Clusters.
type pathClusters struct {
	workspace *Workspace
	template  *pathcluster.Template
	olm       olmrelease.Release
}

func (p pathClusters) Create(ctx context.Context, kubeconfig string) (string, error) {
	options, err := p.template.Next(kubeconfig)
	if err != nil {
		return "", err
	}
	made, err := p.workspace.CreateClusterWithOLM(ctx, options, p.olm)
	if err != nil && made.Created {
		err = errors.Join(err, p.Delete(context.WithoutCancel(ctx), made.Name, kubeconfig))
	}
	if err != nil {
		return "", err
	}
	if !made.Created {
		return "", fmt.Errorf("the cluster %s already exists; run the test again", made.Name)
	}
	return made.Name, nil
}

func (p pathClusters) Delete(ctx context.Context, name, kubeconfig string) error {
	_, err := p.workspace.DeleteCluster(ctx, name, kubeconfig)
	return err
}
