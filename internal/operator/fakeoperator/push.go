package fakeoperator

import (
	"context"
	"fmt"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"

	"github.com/kreg-dev/kreg/internal/image"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/operator/catalogbuild"
)

// Pushed names what Push stored, each with its tag and digest.
type Pushed struct {
	// Images and Bundles are in the order of their versions.
	Images, Bundles []imageref.Ref
	Catalog         imageref.Ref
}

// Push stores the operator's images in repository, and its bundles and catalog
// beside them. base is an image whose entry point is kreg.
func (o *Operator) Push(
	ctx context.Context, builder catalogbuild.Builder, base v1.Image, repository string,
) (Pushed, error) {
	home := builder.Client.Home()
	bundles, err := o.Bundles(home.Format(imageref.Ref{Repository: repository}))
	if err != nil {
		return Pushed{}, err
	}
	var pushed Pushed
	for _, r := range o.releases {
		ref := imageref.Ref{Repository: repository, Tag: r.tag()}
		img, err := o.image(ctx, base, r)
		if err != nil {
			return Pushed{}, fmt.Errorf("making %s: %w", home.Format(ref), err)
		}
		if err := builder.Client.Store(ctx, img, nil, ref); err != nil {
			return Pushed{}, fmt.Errorf("storing %s: %w", home.Format(ref), err)
		}
		pushed.Images = append(pushed.Images, ref.WithDigest(img.Digest.String()))
	}

	catalog := imageref.Ref{Repository: repository + "-catalog", Tag: "latest"}
	built, err := builder.Build(ctx, catalog, catalogbuild.Input{Bundles: bundles, Extra: o.deprecations()})
	if err != nil {
		return Pushed{}, err
	}
	pushed.Catalog = built.Catalog
	for _, r := range o.releases {
		for _, ref := range built.Bundles {
			if ref.Tag == r.tag() {
				pushed.Bundles = append(pushed.Bundles, ref)
			}
		}
	}
	return pushed, nil
}

// image has the version in its entry point, so that a Widget's status tells
// which image runs, whatever the manifests say.
func (o *Operator) image(ctx context.Context, base v1.Image, r release) (*image.Manifest, error) {
	file, err := base.ConfigFile()
	if err != nil {
		return nil, err
	}
	config := file.Config.DeepCopy()
	run := []string{"fake-operator", "run", "--name=" + o.name, "--operator-version=" + r.version.String()}
	config.Entrypoint = append(config.Entrypoint, run...)
	config.User = "65532:65532" // runAsNonRoot needs a number.
	img, err := mutate.Config(base, *config)
	if err != nil {
		return nil, err
	}
	return image.FromImage(ctx, img)
}
