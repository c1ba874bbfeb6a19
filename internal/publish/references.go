package publish

import (
	"context"
	"errors"
	"path"
	"slices"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/artifact"
	"github.com/kreg-dev/kreg/internal/imageref"
)

// planBundles returns steps for the bundles that kreg stored beside a catalog when
// it built that from directories. It warns of any other image that the catalog
// names and that, after the planned steps, only kreg would have.
func (p *Publisher) planBundles(ctx context.Context, catalog step, planned []step) ([]step, error) {
	status, err := p.Client.Status(ctx)
	if err != nil {
		return nil, err
	}
	var steps []step
	for _, name := range api.References(catalog.manifest.Annotations) {
		ref, err := p.Client.Home().Parse(name)
		if err != nil || slices.ContainsFunc(planned, func(s step) bool { return s.destination.Repository == ref.Repository && s.Digest == ref.Digest }) {
			continue
		}
		standIn, m, err := p.standInFor(ctx, ref, status.StandIns)
		if err != nil {
			return nil, err
		}
		if m == nil {
			continue // It came from its registry.
		}
		if there, err := p.digestAt(ctx, ref); err != nil {
			return nil, err
		} else if there != "" {
			continue
		}
		declared := p.Project.Providing(p.Client.Home(), standIn.String())
		beside := path.Dir(ref.Repository) == path.Dir(catalog.destination.Repository)
		if !beside || declared != nil && !isOwn(declared) || !isBundle(ctx, m) {
			p.Log.Warnf("%s refers to %s, which is not in its registry; publish %s under that name too", catalog.Name, ref, standIn)
			continue
		}
		// The catalog needs only the digest, but registries clean up what has no tag.
		s, err := p.planOne(ctx, standIn.String())
		if errors.Is(err, errTagTaken) {
			s, err = p.planOne(ctx, ref.String())
		}
		if err != nil {
			return nil, err
		}
		steps = append(steps, s)
	}
	return steps, nil
}

// standInFor finds the stand-in that has ref's repository and digest, if any.
func (p *Publisher) standInFor(ctx context.Context, ref imageref.Ref, standIns []string) (imageref.Ref, *artifact.Manifest, error) {
	for _, name := range standIns {
		standIn, err := p.Client.Home().Parse(name)
		if err != nil || standIn.Repository != ref.Repository {
			continue
		}
		m, err := artifact.Read(ctx, artifact.Stored(p.Client, ref.Repository), standIn.Identifier())
		if err != nil && !errors.Is(err, artifact.ErrNotFound) {
			return standIn, nil, err
		}
		if err == nil && m.Digest.String() == ref.Digest {
			return standIn, m, nil
		}
	}
	return imageref.Ref{}, nil, nil
}

func isBundle(ctx context.Context, m *artifact.Manifest) bool {
	config, err := m.ConfigFile(ctx)
	return err == nil && config.Config.Labels[bundleLabel] != ""
}
