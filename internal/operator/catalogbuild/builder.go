// Package catalogbuild makes catalogs of what users name (bundle directories,
// images, catalog files and templates) and stores them, with their bundles, in kreg.
package catalogbuild

import (
	"context"
	"fmt"

	"github.com/sirupsen/logrus"

	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/operator/source"
	"github.com/kreg-dev/kreg/operator/bundle"
	"github.com/kreg-dev/kreg/operator/catalog"
)

// Builder builds catalogs for one kreg.
type Builder struct {
	Client *client.Client
	Log    logrus.FieldLogger
	// Opener is needed for an Input with Sources or an OPMImage.
	Opener source.Opener
}

// Input is what goes into a catalog.
type Input struct {
	// Sources are paths and image names.
	Sources []string
	Bundles []*bundle.Bundle
	// Extra holds further blobs, such as deprecations.
	Extra *catalog.Catalog
	// OPMImage is the base of a self-serving image.
	OPMImage string
}

// Result names what Build stored, each with its tag and digest.
type Result struct {
	Catalog imageref.Ref
	Bundles []imageref.Ref
}

// Build stores a catalog under ref and any aliases. It stores nothing unless the
// catalog is valid, and stores the catalog after its bundles.
func (b Builder) Build(ctx context.Context, ref imageref.Ref, in Input, aliases ...imageref.Ref) (Result, error) {
	draft, err := b.Render(ctx, ref, in)
	if err != nil {
		return Result{}, err
	}
	draft.LogNotes()
	m, err := draft.Manifest(ctx)
	if err != nil {
		return Result{}, err
	}
	bundles, err := draft.StoreBundles(ctx)
	if err != nil {
		return Result{}, err
	}
	names := append([]imageref.Ref{ref}, aliases...)
	if err := b.Client.Store(ctx, m, nil, names...); err != nil {
		return Result{}, fmt.Errorf("storing %s: %w", b.Client.Home().Format(ref), err)
	}
	return Result{Catalog: ref.WithDigest(m.Digest.String()), Bundles: bundles}, nil
}

// Read returns the content of the sources, valid or not, and leaves the image
// names in catalog files as they are.
func (b Builder) Read(ctx context.Context, in Input) (*catalog.Catalog, error) {
	draft := b.newDraft(imageref.Ref{Repository: "catalog"}, in)
	if err := draft.read(ctx); err != nil {
		return nil, err
	}
	draft.LogNotes()
	return draft.Content, nil
}

// Preview is Render for a user who reads the result: it tells them what kreg
// chose, and that the bundle images which the catalog names are not stored.
func (b Builder) Preview(ctx context.Context, ref imageref.Ref, in Input) (*catalog.Catalog, error) {
	draft, err := b.Render(ctx, ref, in)
	if err != nil {
		return nil, err
	}
	draft.LogNotes()
	if unstored := len(draft.unstored); unstored > 0 {
		b.Log.Infof("render stores no bundle images (%d here); `kreg catalog build` with the same sources and --tag %s does",
			unstored, b.Client.Home().Format(ref))
	}
	return draft.Content, nil
}

// Render returns the catalog that Build would store as ref, or an error that
// lists its problems. It stores nothing.
func (b Builder) Render(ctx context.Context, ref imageref.Ref, in Input) (*Draft, error) {
	d := b.newDraft(ref, in)
	d.pin = true
	if err := d.read(ctx); err != nil {
		return nil, err
	}
	if problems := d.Content.Validate(); problems != nil {
		return nil, fmt.Errorf("the catalog is not valid:\n%w", problems)
	}
	return d, nil
}
