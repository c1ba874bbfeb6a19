package build

import (
	"cmp"
	"context"

	"github.com/kreg-dev/kreg/internal/artifact"
	"github.com/kreg-dev/kreg/internal/imageref"
	"github.com/kreg-dev/kreg/internal/retag"
)

// fromSource serves another image under the entry's name.
type fromSource struct{ *job }

func (s *fromSource) needs() []string { return []string{s.image.From} }

func (s *fromSource) prepare(ctx context.Context) (err error) {
	s.original, err = s.useImage(ctx, s.image.From)
	return err
}

func (s *fromSource) build(ctx context.Context) (*artifact.Manifest, error) {
	return s.Retagger.Read(ctx, s.original)
}

// gitSource serves the image that was built from the head of a branch.
type gitSource struct {
	*job
	choice retag.Choice
}

func (s *gitSource) needs() []string { return nil }

func (s *gitSource) prepare(ctx context.Context) (err error) {
	s.choice, err = s.Retagger.Choose(ctx, retag.Request{
		Source: cmp.Or(s.image.From, imageref.WithoutTag(s.image.Name)),
		Target: s.image.Name,
		Git:    *s.image.Git,
		OrTag:  true,
	})
	s.name, s.original = s.choice.Name, s.choice.Original
	if err != nil || s.DryRun {
		return err
	}
	// Like a base, an alias counts as pulled even when it is up to date.
	return s.Retagger.Record(ctx, s.choice)
}

func (s *gitSource) build(ctx context.Context) (*artifact.Manifest, error) {
	return s.Retagger.Fetch(ctx, s.choice)
}
