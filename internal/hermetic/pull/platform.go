package pull

import (
	"context"
	"errors"
	"fmt"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/image"
	"github.com/kreg-dev/kreg/internal/image/imageref"
)

// Missing returns those of refs, which have digests, that kreg does not hold
// whole for the platforms.
func Missing(
	ctx context.Context, c *client.Client, refs []imageref.Ref, platforms image.Platforms,
) ([]imageref.Ref, error) {
	var missing []imageref.Ref
	for _, ref := range refs {
		stored := c.Stored(ref.Repository)
		_, err := readWhole(ctx, stored, ref.Digest, platforms)
		if errors.Is(err, image.ErrNoPlatform) {
			// It was locked for other machines; any platform will have to do.
			_, err = image.Read(ctx, stored, ref.Digest)
		}
		if errors.Is(err, image.ErrNotFound) {
			missing = append(missing, ref)
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", ref, err)
		}
	}
	return missing, nil
}

// readWhole is like image.ReadPlatforms, but wants attestations too where the
// platforms include them.
func readWhole(
	ctx context.Context, source image.Source, digest string, platforms image.Platforms,
) (*image.Manifest, error) {
	m, err := image.ReadPlatforms(ctx, source, digest, platforms)
	if err != nil {
		return nil, err
	}
	if lacking := m.Lacks(platforms); len(lacking) > 0 {
		return nil, fmt.Errorf("manifest %s was %w", lacking[0].Digest, image.ErrNotFound)
	}
	return m, nil
}

// checkPlatforms says so if a stored image is not for each platform asked for.
func (p *Puller) checkPlatforms(ctx context.Context, name string, m *image.Manifest) error {
	if len(p.Platforms) == 0 {
		return nil
	}
	have, anywhere := platformsOf(ctx, m)
	if anywhere {
		return nil
	}
	var lacking image.Platforms
	for _, want := range p.Platforms {
		if !includesAny(image.Platforms{want}, have) {
			lacking = append(lacking, want)
		}
	}
	if len(lacking) == len(p.Platforms) && p.RequirePlatform {
		return lacking.NotAmong(have)
	}
	if len(lacking) > 0 {
		p.Log.Warnf("%s has no image for %s, only for %s", name, lacking, have)
	}
	return nil
}

func includesAny(wanted, have image.Platforms) bool {
	for _, platform := range have {
		if wanted.Include(&platform) {
			return true
		}
	}
	return false
}

// platformsOf lists the platforms of m's images, or reports that one is of use anywhere.
func platformsOf(ctx context.Context, m *image.Manifest) (platforms image.Platforms, anywhere bool) {
	for single := range m.Images() {
		platform := platformOf(ctx, single)
		if platform == nil {
			return nil, true
		}
		platforms = append(platforms, *platform)
	}
	return platforms, len(platforms) == 0
}

// platformOf returns nil for what is read and never run, such as a chart or a bundle.
func platformOf(ctx context.Context, m *image.Manifest) *v1.Platform {
	if m.Platform != nil {
		return m.Platform
	}
	if !m.Config.MediaType.IsConfig() {
		return nil
	}
	config, err := m.ConfigFile(ctx)
	if err != nil || config.Architecture == "" || config.Config.Labels[image.BundleLabel] != "" {
		return nil
	}
	return config.Platform()
}
