package build

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"github.com/kreg-dev/kreg/internal/artifact"
	"github.com/kreg-dev/kreg/internal/catalogbuild"
)

// catalogSource builds a catalog, and stores the bundles that are named beside it.
type catalogSource struct {
	*job
	draft *catalogbuild.Draft
}

// needs includes the images that the bundles run, since a catalog is of no use
// without them.
func (s *catalogSource) needs() []string {
	var names []string
	if opm := s.image.Catalog.OpmImage; opm != "" {
		names = append(names, opm)
	}
	for _, name := range s.image.Catalog.Sources {
		names = append(names, catalogbuild.Needs(s.Project.Dir, name)...)
	}
	for _, name := range names {
		if image := s.Project.Providing(s.Client.Home(), name); image != nil && image.Bundle != "" {
			names = append(names, catalogbuild.Needs(s.Project.Dir, image.Bundle)...)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// prepare renders the catalog. Nothing less tells which bundles a template or a
// catalog's tags lead to.
func (s *catalogSource) prepare(ctx context.Context) error {
	refs, err := s.Client.Home().Served(s.image.Name)
	if err != nil {
		return err
	}
	input := catalogbuild.Input{Sources: s.image.Catalog.Sources, OPMImage: s.image.Catalog.OpmImage}
	if input.OPMImage != "" {
		if _, err := s.useImage(ctx, input.OPMImage); err != nil {
			return err
		}
	}
	builder := catalogbuild.Builder{Client: s.Client, Log: s.Log, Opener: s.opener()}
	if s.draft, err = builder.Render(ctx, refs[0], input); err != nil {
		return err
	}
	var content bytes.Buffer
	if err := s.draft.Content.WriteJSON(&content); err != nil {
		return err
	}
	references, err := s.draft.References(ctx)
	s.inputs["the catalog's content"] = hashOf(content.Bytes())
	s.inputs["an image that it refers to"] = hashOf([]byte(strings.Join(references, ",")))
	return err
}

func (s *catalogSource) build(ctx context.Context) (*artifact.Manifest, error) {
	s.draft.LogNotes()
	return s.draft.Manifest(ctx)
}

func (s *catalogSource) storeCompanions(ctx context.Context) error {
	_, err := s.draft.StoreBundles(ctx)
	return err
}
