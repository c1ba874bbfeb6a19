package catalogbuild

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/kreg-dev/kreg/internal/base/parallel"
	"github.com/kreg-dev/kreg/internal/image"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/operator/bundle"
	"github.com/kreg-dev/kreg/operator/catalog"
)

// Draft is a catalog that is not yet stored.
type Draft struct {
	Content *catalog.Catalog

	builder Builder
	ref     imageref.Ref
	input   Input
	// pin asks for the tags in catalog files to become digests.
	pin bool

	mu sync.Mutex
	// notes describe what kreg chose, and warnings what may not work.
	notes, warnings []string
	// unstored are the bundle images to put beside the catalog.
	unstored map[imageref.Ref]*image.Manifest
}

func (b Builder) newDraft(ref imageref.Ref, in Input) *Draft {
	return &Draft{
		Content:  &catalog.Catalog{},
		builder:  b,
		ref:      ref,
		input:    in,
		unstored: map[imageref.Ref]*image.Manifest{},
	}
}

func (d *Draft) read(ctx context.Context) error {
	open := func(name string) (part, error) { return d.open(ctx, d.builder.Opener, name) }
	parts, err := inParallel(d.input.Sources, open)
	if err != nil {
		return err
	}
	build := func(b *bundle.Bundle) (catalog.Source, error) { return d.build(ctx, b) }
	members, err := inParallel(d.input.Bundles, build)
	if err != nil {
		return err
	}
	parts = append(parts, part{content: d.input.Extra})
	for _, p := range parts {
		members = append(members, p.bundles...)
		if p.content != nil {
			d.Content.Merge(p.content)
		}
	}
	if d.pin {
		if err := d.pinBundles(ctx); err != nil {
			return err
		}
	}
	d.notes, err = d.Content.Add(members...)
	if err != nil {
		return err
	}
	if isEmpty(d.Content) {
		return errors.New("the sources hold no package and no bundle; " +
			"name a bundle, a catalog's directory, or a template's own file")
	}
	return nil
}

func isEmpty(c *catalog.Catalog) bool {
	return len(c.Packages)+len(c.Channels)+len(c.Bundles)+len(c.Deprecations) == 0
}

func (d *Draft) warnf(format string, args ...any) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.warnings = append(d.warnings, fmt.Sprintf(format, args...))
}

// LogNotes tells the user of the edges and channels that kreg chose, and of
// faults that do not stop a build.
func (d *Draft) LogNotes() {
	for _, warning := range slices.Compact(slices.Sorted(slices.Values(d.warnings))) {
		d.builder.Log.Warn(warning)
	}
	for _, note := range d.notes {
		d.builder.Log.Info(note)
	}
}

// StoreBundles stores the bundles that are named beside the catalog.
func (d *Draft) StoreBundles(ctx context.Context) ([]imageref.Ref, error) {
	byName := func(a, b imageref.Ref) int { return cmp.Compare(a.String(), b.String()) }
	refs := slices.SortedFunc(maps.Keys(d.unstored), byName)
	return inParallel(refs, func(ref imageref.Ref) (imageref.Ref, error) {
		if err := d.builder.Client.Store(ctx, d.unstored[ref], nil, ref.WithDigest("")); err != nil {
			return ref, fmt.Errorf("storing %s: %w", d.builder.Client.Home().Format(ref), err)
		}
		return ref, nil
	})
}

// inParallel maps items a few at a time, and reports every failure.
func inParallel[In, Out any](items []In, do func(In) (Out, error)) ([]Out, error) {
	results, failures := parallel.Map(8, items, do)
	return results, errors.Join(failures...)
}
