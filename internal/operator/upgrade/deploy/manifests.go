package deploy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/kube"
	"github.com/kreg-dev/kreg/internal/kube/kubeyaml"
	"github.com/kreg-dev/kreg/internal/operator/kustomize"
	"github.com/kreg-dev/kreg/internal/operator/upgrade/plan"
)

// manifests are applied as kubectl applies them: what a release drops stays behind.
type manifests []*unstructured.Unstructured

func (m manifests) render(context.Context, *Target) (*Rendered, error) {
	return &Rendered{Objects: m}, nil
}

func (m manifests) deploy(ctx context.Context, t *Target, _ *Rendered) ([]kube.Ref, error) {
	return t.Apply(ctx, m)
}

func (f Fetcher) fetchManifests(ctx context.Context, s plan.Source, r *Release) (err error) {
	var objs []*unstructured.Unstructured
	if s.Kustomize != "" {
		objs, err = f.kustomize(ctx, cmp.Or(r.path, f.locate(r.Location)))
	} else {
		objs, err = f.Objects(ctx, r, s.Manifests)
	}
	if err != nil {
		return err
	}
	r.method = manifests(objs)
	if s.Image != nil {
		image, err := r.imageName(s.Image)
		if err != nil {
			return err
		}
		if err := replaceImage(objs, image, s.Image.Replaces); err != nil {
			return err
		}
	}
	r.Images = imagesOf(objs)
	return nil
}

// Objects reads files, directories and URLs for a release.
func (f Fetcher) Objects(ctx context.Context, r *Release, locations []string) ([]*unstructured.Unstructured, error) {
	var all []kubeyaml.Object
	for _, location := range locations {
		location = r.Fill(location)
		objs, err := f.read(ctx, location)
		if err != nil {
			return nil, err
		}
		// kubebuilder keeps one among its samples.
		objs = slices.DeleteFunc(objs, isKustomization)
		if len(objs) == 0 {
			return nil, fmt.Errorf("%s holds no Kubernetes objects", location)
		}
		all = append(all, objs...)
	}
	for _, obj := range all {
		if obj.GetName() == "" {
			return nil, fmt.Errorf("%s: the %s needs a metadata.name to be applied", obj.Position(), obj.GetKind())
		}
	}
	return kubeyaml.Unstructured(all), nil
}

func isKustomization(obj kubeyaml.Object) bool {
	return obj.GroupVersionKind().Group == "kustomize.config.k8s.io"
}

func (f Fetcher) read(ctx context.Context, location string) ([]kubeyaml.Object, error) {
	if strings.Contains(location, "://") {
		return f.download(ctx, location)
	}
	if name, path, ok := f.Plan.AtRevision(location); ok {
		return f.readAtRevision(ctx, name, path)
	}
	return kubeyaml.ReadPath(f.Plan.Path(location))
}

func (f Fetcher) download(ctx context.Context, address string) ([]kubeyaml.Object, error) {
	parsed, err := url.Parse(address)
	if err != nil {
		return nil, err
	}
	response, err := f.Gateway.Get(ctx, address)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		failure := fmt.Sprintf("%s answered %s", parsed.Redacted(), response.Status)
		if reason := api.Reason(response.Header); reason != "" {
			failure += ": " + reason
		}
		return nil, errors.New(failure)
	}
	return kubeyaml.Read(response.Body, parsed.Redacted())
}

func (f Fetcher) kustomize(ctx context.Context, location string) ([]*unstructured.Unstructured, error) {
	objs, err := kustomize.Build(ctx, f.Gateway, location)
	return kubeyaml.Unstructured(objs), err
}
