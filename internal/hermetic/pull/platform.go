package pull

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/kreg-dev/kreg/internal/image"
)

// Platforms choose among the images of an index. None means all.
type Platforms []v1.Platform

var errNoPlatform = errors.New("choose one with --platform")

// ParsePlatforms reads values such as "linux/arm64", "linux/amd64,linux/arm/v7"
// and "all".
func ParsePlatforms(values []string) (Platforms, error) {
	var platforms Platforms
	for value := range strings.SplitSeq(strings.Join(values, ","), ",") {
		if value = strings.ToLower(strings.TrimSpace(value)); value == "all" {
			return nil, nil
		}
		p, err := v1.ParsePlatform(value)
		if err != nil || p.OS == "" || p.Architecture == "" {
			return nil, fmt.Errorf("%q is not a platform; write it like linux/arm64, or use all", value)
		}
		switch p.Architecture {
		case "x86_64":
			p.Architecture = "amd64"
		case "aarch64":
			p.Architecture = "arm64"
		}
		platforms = append(platforms, *p)
	}
	return platforms, nil
}

// include takes every variant unless one is named, since which of them a node
// prefers depends on its processor. As containerd does, it takes an entry that
// states no platform.
func (ps Platforms) include(have *v1.Platform) bool {
	return len(ps) == 0 || have == nil || slices.ContainsFunc(ps, func(want v1.Platform) bool {
		baseline := have.Variant == "" && (want.Variant == "v8" || want.Variant == "v1")
		return want.OS == have.OS && want.Architecture == have.Architecture &&
			(want.Variant == "" || want.Variant == have.Variant || baseline)
	})
}

func (ps Platforms) String() string {
	var names []string
	for _, p := range ps {
		names = append(names, p.String())
	}
	return strings.Join(names, ", ")
}

// read is artifact.Read for these platforms, all of which must be whole. It
// asks the source nothing about the others.
func (ps Platforms) read(ctx context.Context, source image.Source, digest string) (*image.Manifest, error) {
	m, err := image.Read(ctx, selection{source, ps, map[string]bool{}}, digest)
	if err != nil {
		return nil, err
	}
	for _, index := range m.All() {
		for _, absent := range index.Absent {
			if ps.include(absent.Platform) {
				return nil, fmt.Errorf("manifest %s was %w", absent.Digest, image.ErrNotFound)
			}
		}
	}
	return m, nil
}

// selection is a source that seems to lack the platforms that are not wanted.
type selection struct {
	image.Source
	platforms Platforms
	wanted    map[string]bool // by digest, for the entries of the indexes so far
}

func (s selection) Manifest(ctx context.Context, digest string) ([]byte, error) {
	if wanted, listed := s.wanted[digest]; listed && !wanted {
		return nil, image.ErrNotFound
	}
	raw, err := s.Source.Manifest(ctx, digest)
	if err != nil {
		return nil, err
	}
	index, err := v1.ParseIndexManifest(bytes.NewReader(raw))
	if err != nil {
		return nil, fmt.Errorf("manifest %s is corrupt: %w", digest, err)
	}
	isTop := len(s.wanted) == 0
	var others Platforms
	for _, entry := range index.Manifests {
		wanted := s.platforms.include(entry.Platform)
		s.wanted[entry.Digest.String()] = s.wanted[entry.Digest.String()] || wanted
		if !wanted {
			others = append(others, *entry.Platform)
		}
	}
	if isTop && len(others) > 0 && len(others) == len(index.Manifests) {
		others = slices.DeleteFunc(others, func(p v1.Platform) bool { return p.OS == "unknown" })
		return nil, fmt.Errorf("it has no image for %s, only for %s; %w", s.platforms, others, errNoPlatform)
	}
	return raw, nil
}
