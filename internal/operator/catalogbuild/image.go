package catalogbuild

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/image"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/operator/catalog"
)

// Manifest returns the catalog's image.
func (d *Draft) Manifest(ctx context.Context) (*image.Manifest, error) {
	references, err := d.References(ctx)
	if err != nil {
		return nil, err
	}
	var m *image.Manifest
	if d.input.OPMImage == "" {
		m, err = d.image(ctx, nil)
	} else {
		m, err = d.selfServing(ctx)
	}
	if err != nil {
		return nil, err
	}
	return m.Annotate(map[string]string{api.ReferencesAnnotation: strings.Join(references, ",")})
}

func (d *Draft) image(ctx context.Context, opm v1.Image) (*image.Manifest, error) {
	img, err := d.Content.Image(catalog.ImageOptions{OPM: opm})
	if err != nil {
		return nil, err
	}
	return image.FromImage(ctx, img)
}

// selfServing builds on each platform of the opm image that kind runs on, so
// that the digest does not depend on the machine that builds.
func (d *Draft) selfServing(ctx context.Context) (*image.Manifest, error) {
	base, err := d.builder.Opener.Open(ctx, d.input.OPMImage)
	if err != nil {
		return nil, fmt.Errorf("the opm image: %w", err)
	}
	defer base.Close()
	if base.Ref.Digest == "" {
		return nil, fmt.Errorf("the opm image %s is a path; "+
			"name an image in a registry, after `kreg load %[1]s` if need be", base.Name)
	}
	if !base.Manifest.MediaType.IsIndex() {
		return d.image(ctx, base.Image)
	}
	var images []*image.Manifest
	for child := range base.Manifest.Images() {
		if !runsKind(child.Platform) {
			continue
		}
		platform, err := d.builder.Opener.Open(ctx, d.byDigest(base.Ref.WithDigest(child.Digest.String())))
		if err != nil {
			return nil, fmt.Errorf("the opm image: %w", err)
		}
		defer platform.Close()
		m, err := d.image(ctx, platform.Image)
		if err != nil {
			return nil, err
		}
		m.Platform = child.Platform
		images = append(images, m)
	}
	if len(images) == 0 {
		return nil, fmt.Errorf("the opm image %s has neither linux/amd64 nor linux/arm64; "+
			"name one of its platforms by digest", base.Name)
	}
	return image.Index(images...)
}

func runsKind(platform *v1.Platform) bool {
	if platform == nil || platform.OS != "linux" {
		return false
	}
	return platform.Architecture == "amd64" || platform.Architecture == "arm64"
}

// References returns, as name@digest, the bundles and those of their related
// images that were pushed to kreg. Cached ones are left out: they can be fetched
// again, and would make the digest depend on what has been pulled.
func (d *Draft) References(ctx context.Context) ([]string, error) {
	c := d.builder.Client
	status, err := c.Status(ctx)
	if err != nil {
		return nil, err
	}
	var references []string
	pushed := map[imageref.Ref]bool{}
	for _, b := range d.Content.Bundles {
		if ref, err := c.Home().Parse(b.Image); err == nil && ref.Digest != "" {
			references = append(references, d.byDigest(ref))
		}
		for _, related := range b.RelatedImages {
			ref, err := c.Home().Parse(related.Image)
			if err == nil && related.Image != b.Image && wasPushed(ref, status.StandIns) {
				pushed[ref] = true
			}
		}
	}
	for ref := range pushed {
		m, err := c.Stored(ref.Repository).Manifest(ctx, ref.Identifier())
		if errors.Is(err, image.ErrNotFound) {
			continue
		}
		if err != nil {
			return nil, err
		}
		references = append(references, d.byDigest(ref.WithDigest(m.Digest.String())))
	}
	return slices.Compact(slices.Sorted(slices.Values(references))), nil
}

func wasPushed(ref imageref.Ref, standIns []string) bool {
	if _, _, isUpstream := ref.Upstream(); !isUpstream {
		return true
	}
	prefix := imageref.Ref{Repository: ref.Repository}.String() + ":"
	return slices.ContainsFunc(standIns, func(name string) bool {
		return name == ref.String() || (ref.Digest != "" && strings.HasPrefix(name, prefix))
	})
}
