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

func (f Fetcher) fetchSubscription(ctx context.Context, s plan.Source, r *Release) (err error) {
	// Only without these does a selector choose among the catalog's own versions.
	if s.VersionsFrom != "" || strings.Contains(r.Location, plan.Placeholder) {
		if r.Version, err = f.resolve(ctx, s); err != nil {
			return fmt.Errorf("choosing the version %s of %s: %w", s.Version, r.Location, err)
		}
		s.Version = r.Version
	}
	r.Location = r.Fill(r.Location)
	request, err := f.Store.Catalog(ctx, r.Location)
	if err != nil {
		return err
	}
	request.Package, request.Channel, request.TargetNamespaces = s.OLM.Package, s.OLM.Channel, s.OLM.TargetNamespaces
	if packages := request.Content.Packages; request.Package == "" && len(packages) != 1 {
		return fmt.Errorf("%s has %d packages: name one under olm.package", r.Location, len(packages))
	} else if request.Package == "" {
		request.Package = packages[0].Name
	}
	// One CatalogSource serves each release in turn, as a catalog that is updated does.
	request.Name = "upgrade-" + request.Package[:min(len(request.Package), 40)] + "-catalog"
	if _, err := olm.NewPlan(request); err != nil {
		return err
	}
	images := bundleImages(request, s.Version)
	versions := slices.Sorted(maps.Keys(images))
	r.Version, err = selector.Resolve(cmp.Or(s.Version, versions[0]), func(in selector.Range) (string, error) { return in.Newest(versions) })
	if err != nil {
		return fmt.Errorf("choosing the version %s of %s: %w", s.Version, request.Package, err)
	}
	request.Version = r.Version
	if _, err := olm.NewPlan(request); err != nil {
		return err
	}
	b, err := f.Store.Bundle(ctx, images[strings.TrimPrefix(r.Version, "v")])
	r.method = &subscription{request, b}
	return err
}

// bundleImages maps the versions that a subscription can reach to their
// bundles. With no version asked for, that is only its channel's head.
func bundleImages(request olm.Request, version string) map[string]string {
	images := map[string]string{}
	for _, graph := range request.Content.Graphs() {
		exact := version != "" && !selector.Is(version)
		if graph.Package != request.Package || graph.Channel != request.Channel && (request.Channel != "" || !graph.Default && !exact) {
			continue
		}
		for _, node := range graph.Nodes {
			i := slices.IndexFunc(request.Content.Bundles, func(b catalog.Bundle) bool { return b.Package == graph.Package && b.Name == node.Name })
			if i >= 0 && (version != "" || node.Head) {
				images[node.Version] = request.Content.Bundles[i].Image
			}
		}
	}
	return images
}

// render returns the CRDs and Deployments that OLM will make. Conversion gives
// a CRD the webhook that OLM would, but OLM also takes bundles that it refuses.
func (s *subscription) render(_ context.Context, t *Target) (*Rendered, error) {
	r := &Rendered{}
	if result, err := bundle.Convert(s.bundle, bundle.Options{Namespace: t.Namespace, TargetNamespaces: s.request.TargetNamespaces}); err == nil {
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
	installer := olm.Installer{Kube: t.Kube, Log: t.Log}
	result, err := installer.Apply(ctx, p)
	if errors.Is(err, olm.ErrNotInstalled) {
		return nil, fmt.Errorf("%w: install it in a setup step of the plan, or deploy the release with bundle", olm.ErrNotInstalled)
	}
	t.subscription = &p
	if err != nil {
		return nil, err
	}
	endpoints, err := installer.Endpoints(ctx, result)
	refs := slices.Concat(result.Deployments, endpoints)
	for _, name := range result.CRDs {
		refs = append(refs, kube.CRD(name))
	}
	return refs, err
}
