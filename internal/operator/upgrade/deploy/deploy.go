// Package deploy installs, upgrades and removes a release in the way that its
// users do: by Helm, manifests, kustomize, a converted bundle or OLM.
package deploy

import (
	"context"
	"fmt"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kreg-dev/kreg/internal/host/program"
	"github.com/kreg-dev/kreg/internal/kube"
	"github.com/kreg-dev/kreg/internal/kube/crdv1"
	"github.com/kreg-dev/kreg/internal/kube/kubeyaml"
	"github.com/kreg-dev/kreg/internal/operator/olm"
	"github.com/kreg-dev/kreg/internal/operator/upgrade/plan"
	"github.com/kreg-dev/kreg/internal/operator/upgrade/selector"
	"github.com/kreg-dev/kreg/operator/bundle"
)

// Store reads what is, or comes through, the registry.
type Store interface {
	// Bundle reads a bundle from a directory, an archive or an image.
	Bundle(ctx context.Context, source string) (*bundle.Bundle, error)
	// Catalog returns a request that has only the facts about a catalog image.
	Catalog(ctx context.Context, image string) (olm.Request, error)
	// Tags lists the tags of a repository.
	Tags(ctx context.Context, repository string) ([]string, error)
}

// Fetcher gets releases ready, which needs no cluster.
type Fetcher struct {
	Plan    *plan.Plan
	Store   Store
	Gateway program.Gateway
	// Dir takes downloads and keys. The caller removes it.
	Dir string
}

// Release is a source with its version chosen and its files at hand.
type Release struct {
	// Version is empty if neither the plan nor the source states one.
	Version string
	// Selector is what chose the version, such as "latest", if anything did.
	Selector string
	// Method and Location say what is deployed, and how.
	Method, Location string
	method           method
	// Images are those that its workloads run, as far as that shows without a cluster.
	Images []string
	// Doubt says what could not be checked without a cluster, if anything.
	Doubt string

	// path is where Location is on disk, if that is a path at a git revision.
	path string
}

type method interface {
	render(ctx context.Context, t *Target) (*Rendered, error)
	// deploy returns the objects to wait for.
	deploy(ctx context.Context, t *Target, r *Rendered) ([]kube.Ref, error)
}

// Rendered is what a release would put in one cluster.
type Rendered struct {
	Objects []*unstructured.Unstructured
	CRDs    []*apiextensionsv1.CustomResourceDefinition
	// InstallOnly are the Objects from a chart's crds/, which Helm never upgrades.
	InstallOnly []*unstructured.Unstructured
	// Warnings are those of a bundle's conversion.
	Warnings []string
}

// Fetch chooses the version of s and reads or downloads it.
func (f Fetcher) Fetch(ctx context.Context, s plan.Source) (*Release, error) {
	r := &Release{}
	if selector.Is(s.Version) {
		r.Selector = s.Version
	}
	r.Method, r.Location = s.Method()
	if !choosesInCatalog(s) {
		version, err := f.resolve(ctx, s)
		if err != nil {
			return nil, fmt.Errorf("choosing the version %s of %s: %w", s.Version, r.Location, err)
		}
		s.Version = version
		r.Version = version
		r.Location = r.Fill(r.Location)
	}
	files, err := f.checkOutRelease(ctx, s, r)
	if err != nil {
		return nil, err
	}
	if err := f.fetchByMethod(ctx, s, r); err != nil {
		return nil, files.LabelError(err)
	}
	return r, nil
}

func (f Fetcher) fetchByMethod(ctx context.Context, s plan.Source, r *Release) error {
	switch {
	case s.OLM != nil:
		return f.fetchSubscription(ctx, s, r)
	case s.Helm != nil:
		return f.fetchChart(ctx, s, r)
	case s.Bundle != nil:
		return f.fetchBundle(ctx, s, r)
	}
	return f.fetchManifests(ctx, s, r)
}

// imageName returns the name of the image that overrides the operator's.
func (r *Release) imageName(image *plan.Image) (string, error) {
	if r.Version == "" && strings.Contains(image.Name, plan.Placeholder) {
		return "", fmt.Errorf("the image %s uses %s, but the release has no version", image.Name, plan.Placeholder)
	}
	return r.Fill(image.Name), nil
}

// choosesInCatalog reports whether the version of s is one among a single catalog's own.
func choosesInCatalog(s plan.Source) bool {
	return s.OLM != nil && s.VersionsFrom == "" && !strings.Contains(s.OLM.Catalog, plan.Placeholder)
}

// Fill puts the release's version in place of the placeholder.
func (r *Release) Fill(text string) string {
	return strings.ReplaceAll(text, plan.Placeholder, r.Version)
}

// locate returns a location as a program in the working directory must name it.
func (f Fetcher) locate(location string) string {
	if f.Plan.IsLocal(location) {
		return f.Plan.Path(location)
	}
	return location
}

// Render works out the release's objects, and changes nothing.
func (r *Release) Render(ctx context.Context, t *Target) (*Rendered, error) {
	rendered, err := r.method.render(ctx, t)
	if err != nil {
		return nil, err
	}
	for _, obj := range rendered.Objects {
		if crdv1.Is(obj) {
			crd, err := crdv1.Decode(kubeyaml.Object{Unstructured: obj, File: r.Location})
			if err != nil {
				return nil, err
			}
			rendered.CRDs = append(rendered.CRDs, crd)
		}
	}
	return rendered, nil
}

// Deploy installs the release, or upgrades what t has to it. It returns the
// objects that make up the release.
func (r *Release) Deploy(ctx context.Context, t *Target, rendered *Rendered) ([]kube.Ref, error) {
	if err := t.EnsureNamespace(ctx); err != nil {
		return nil, err
	}
	refs, err := r.method.deploy(ctx, t, rendered)
	if err != nil {
		return nil, t.explain(ctx, rendered, err)
	}
	return refs, nil
}
