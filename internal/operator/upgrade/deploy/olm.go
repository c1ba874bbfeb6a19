package deploy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kreg-dev/kreg/internal/kube"
	"github.com/kreg-dev/kreg/internal/kube/crdv1"
	"github.com/kreg-dev/kreg/internal/kube/kubeyaml"
	"github.com/kreg-dev/kreg/internal/operator/olm"
	"github.com/kreg-dev/kreg/internal/operator/olmrelease"
	"github.com/kreg-dev/kreg/internal/operator/upgrade/plan"
	"github.com/kreg-dev/kreg/internal/operator/upgrade/selector"
	"github.com/kreg-dev/kreg/operator/bundle"
	"github.com/kreg-dev/kreg/operator/catalog"
)

// subscription is one version of a package, for OLM to install.
type subscription struct {
	request olm.Request
	bundle  *bundle.Bundle
}

func (f Fetcher) fetchSubscription(ctx context.Context, s plan.Source, r *Release) error {
	request, err := f.packageRequest(ctx, r.Location, s.OLM)
	if err != nil {
		return err
	}
	images := bundleImages(request, s.Version)
	versions := slices.Sorted(maps.Keys(images))
	newest := func(in selector.Range) (string, error) { return in.Newest(versions) }
	r.Version, err = selector.Resolve(cmp.Or(s.Version, versions[0]), newest)
	if err != nil {
		return fmt.Errorf("choosing the version %s of %s: %w", s.Version, request.Package, err)
	}
	request.Version = r.Version
	if _, err := olm.NewPlan(request); err != nil {
		return err
	}
	b, err := f.Store.Bundle(ctx, images[strings.TrimPrefix(r.Version, "v")])
	if err != nil {
		return err
	}
	r.method = &subscription{request: request, bundle: b}
	return nil
}

// packageRequest returns a request, which the catalog can meet, for the head of the package's channel.
func (f Fetcher) packageRequest(ctx context.Context, image string, spec *plan.OLM) (olm.Request, error) {
	request, err := f.Store.Catalog(ctx, image)
	if err != nil {
		return olm.Request{}, err
	}
	release, err := olmrelease.Parse(f.Plan.Cluster.OLM)
	if err != nil {
		return olm.Request{}, err
	}
	request.API = release.API
	request.Package = spec.Package
	request.Channel = spec.Channel
	request.TargetNamespaces = spec.TargetNamespaces
	if request.Package == "" {
		packages := request.Content.Packages
		if len(packages) != 1 {
			return olm.Request{}, fmt.Errorf("%s has %d packages: name one under olm.package", image, len(packages))
		}
		request.Package = packages[0].Name
	}
	// One object serves each release in turn, as for a catalog that is updated.
	request.Name = "upgrade-" + request.Package[:min(len(request.Package), 40)] + "-catalog"
	if _, err := olm.NewPlan(request); err != nil {
		return olm.Request{}, err
	}
	return request, nil
}

// bundleImages maps the versions that a subscription can reach to their
// bundles. With no version asked for, that is only its channel's head.
func bundleImages(request olm.Request, version string) map[string]string {
	exact := version != "" && !selector.Is(version)
	reachable := func(graph catalog.Graph) bool {
		if request.Channel != "" {
			return graph.Channel == request.Channel
		}
		return graph.Default || exact
	}
	images := map[string]string{}
	for _, graph := range request.Content.Graphs() {
		if graph.Package != request.Package || !reachable(graph) {
			continue
		}
		for _, node := range graph.Nodes {
			if version == "" && !node.Head {
				continue
			}
			if b, found := request.Bundle(node.Name); found {
				images[node.Version] = b.Image
			}
		}
	}
	return images
}

// render returns the CRDs and Deployments that OLM will make. Conversion gives
// a CRD the webhook that OLM would, but OLM also takes bundles that it refuses.
func (s *subscription) render(_ context.Context, t *Target) (*Rendered, error) {
	r := &Rendered{}
	opts := bundle.Options{Namespace: t.Namespace, TargetNamespaces: s.request.TargetNamespaces}
	if result, err := bundle.Convert(s.bundle, opts); err == nil {
		for _, obj := range result.Objects {
			if crdv1.Is(obj) || kube.IsWorkload(kube.RefOf(obj)) {
				r.Objects = append(r.Objects, obj)
			}
		}
		return r, nil
	}
	for _, crd := range s.bundle.CRDs {
		obj, err := kubeyaml.FromTyped(crd)
		if err != nil {
			return nil, err
		}
		r.Objects = append(r.Objects, obj)
	}
	return r, nil
}

func (s *subscription) deploy(ctx context.Context, t *Target, _ *Rendered) ([]kube.Ref, error) {
	request := s.request
	request.Namespace = t.Namespace
	p, err := olm.NewPlan(request)
	if err != nil {
		return nil, err
	}
	installer := t.olmInstaller()
	result, err := installer.Apply(ctx, p)
	if errors.Is(err, olm.ErrNotInstalled) {
		return nil, s.explainMissingOLM()
	}
	if errors.Is(err, olm.ErrAmbiguous) {
		return nil, err
	}
	t.subscription = &p // Even a failed install leaves objects to remove.
	if err != nil {
		return nil, err
	}
	endpoints, err := installer.Endpoints(ctx, result)
	if err != nil {
		return nil, err
	}
	refs := slices.Concat(result.Deployments, endpoints)
	for _, name := range result.CRDs {
		refs = append(refs, kube.CRD(name))
	}
	return refs, nil
}

func (s *subscription) explainMissingOLM() error {
	if api := s.request.API; api != "" {
		return fmt.Errorf("%w as %s: run `kreg cluster create --olm %[2]s` on the cluster of --context",
			olm.ErrNotInstalled, api)
	}
	const advice = "install it in a setup step of the plan, or have kreg do so with cluster.olm or --olm, " +
		"or deploy the release with bundle"
	return fmt.Errorf("%w: %s", olm.ErrNotInstalled, advice)
}

func (t *Target) olmInstaller() olm.Installer {
	return olm.Installer{Kube: t.Kube, Log: t.Log, Unwired: t.Unwired}
}
