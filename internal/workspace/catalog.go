package workspace

import (
	"cmp"
	"context"
	"time"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/kube"
	"github.com/kreg-dev/kreg/internal/operator/catalogbuild"
	"github.com/kreg-dev/kreg/internal/operator/olm"
	"github.com/kreg-dev/kreg/internal/operator/refusal"
	"github.com/kreg-dev/kreg/operator/catalog"
)

// BuildCatalog stores a catalog under tag, with the bundles that are in no public registry.
func (w *Workspace) BuildCatalog(ctx context.Context, tag string, in catalogbuild.Input) (catalogbuild.Built, error) {
	names, err := w.namesOfTag(tag)
	if err != nil {
		return catalogbuild.Built{}, err
	}
	c, err := w.registry(ctx)
	if err != nil {
		return catalogbuild.Built{}, err
	}
	result, err := w.catalogBuilder(ctx, c).Build(ctx, names[0], in, names[1:]...)
	if err != nil {
		return catalogbuild.Built{}, err
	}
	return result.Describe(c.Home()), nil
}

// RenderCatalog returns what BuildCatalog would store. An empty tag stands for
// one of the daemon's own.
func (w *Workspace) RenderCatalog(ctx context.Context, tag string, sources []string) (*catalog.Catalog, error) {
	c, err := w.client()
	if err != nil {
		return nil, err
	}
	ref, err := c.Home().Parse(cmp.Or(tag, c.Home().Host()+"/catalog"))
	if err != nil {
		return nil, UsageErrorf("--tag: %w", err)
	}
	return w.catalogBuilder(ctx, c).Preview(ctx, ref, catalogbuild.Input{Sources: sources})
}

// ValidateCatalog lists the problems of the catalog that sources make. They are not an error.
func (w *Workspace) ValidateCatalog(ctx context.Context, sources []string) (catalogbuild.Verdict, error) {
	content, err := w.readCatalog(ctx, sources)
	if err != nil {
		return catalogbuild.Verdict{}, err
	}
	return catalogbuild.Validate(content), nil
}

// GraphCatalog returns the upgrade graphs of the catalog that sources make, valid or not.
func (w *Workspace) GraphCatalog(
	ctx context.Context, sources []string, filter catalogbuild.GraphFilter,
) ([]catalog.Graph, error) {
	content, err := w.readCatalog(ctx, sources)
	if err != nil {
		return nil, err
	}
	return catalogbuild.Graphs(content, filter)
}

func (w *Workspace) readCatalog(ctx context.Context, sources []string) (*catalog.Catalog, error) {
	c, err := w.client()
	if err != nil {
		return nil, err
	}
	return w.catalogBuilder(ctx, c).Read(ctx, catalogbuild.Input{Sources: sources})
}

func (w *Workspace) catalogBuilder(ctx context.Context, c *client.Client) catalogbuild.Builder {
	return catalogbuild.Builder{Client: c, Log: w.log, Opener: w.sources(ctx)}
}

// ApplyCatalogOptions say which catalog goes to which cluster, and what to install from it.
type ApplyCatalogOptions struct {
	Image string
	olm.Options
	Cluster kube.Options
	// Timeout bounds the work in the cluster.
	Timeout time.Duration
}

// PlanCatalog returns what ApplyCatalog would do. It needs no cluster.
func (w *Workspace) PlanCatalog(ctx context.Context, options ApplyCatalogOptions) (olm.Plan, error) {
	request, err := catalogbuild.Request(ctx, w.sources(ctx), options.Image)
	if err != nil {
		return olm.Plan{}, err
	}
	request.Options = options.Options
	return olm.NewPlan(request)
}

// ApplyCatalog gives a catalog to OLM, and waits until it is served and its operator, if any, runs.
func (w *Workspace) ApplyCatalog(ctx context.Context, options ApplyCatalogOptions) (olm.Result, error) {
	plan, err := w.PlanCatalog(ctx, options)
	if err != nil {
		return olm.Result{}, err
	}
	cluster, err := kube.Connect(w.withDiagnosis(options.Cluster))
	if err != nil {
		return olm.Result{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, options.Timeout)
	defer cancel()
	return olm.Installer{Kube: cluster, Log: w.log, Unwired: w.unwiredOLM}.Apply(ctx, plan)
}

// withDiagnosis makes waits in a cluster log their reasons, and know of pulls that the daemon refused.
func (w *Workspace) withDiagnosis(options kube.Options) kube.Options {
	options.Refused = w.whyRefused
	options.Waiting = func(what, reason string) { w.log.Debugf("waiting for %s: %s", what, reason) }
	return options
}

// whyRefused only adds to a diagnosis, so a daemon that cannot be asked has refused nothing.
func (w *Workspace) whyRefused(ctx context.Context, image string) string {
	c, err := w.registryIfRunning(ctx)
	if err != nil || c == nil {
		return ""
	}
	pulls, _ := c.Pulls(ctx)
	reason := refusal.Reason(pulls, c.Home(), image)
	if reason == "" {
		return ""
	}
	return cmp.Or(w.loadHint(ctx, image, api.Refused), reason)
}
