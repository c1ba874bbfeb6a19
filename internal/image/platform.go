package image

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// Platforms choose among the images of an index. None means all.
type Platforms []v1.Platform

// ErrNoPlatform means that an image is for none of the platforms asked for.
var ErrNoPlatform = errors.New("choose one with --platform")

// ParsePlatforms reads values such as "linux/arm64", "linux/amd64,linux/arm/v7"
// and "all".
func ParsePlatforms(values []string) (Platforms, error) {
	var platforms Platforms
	for value := range strings.SplitSeq(strings.Join(values, ","), ",") {
		value = strings.ToLower(strings.TrimSpace(value))
		if value == "all" {
			return nil, nil
		}
		platform, err := v1.ParsePlatform(value)
		if err != nil || platform.OS == "" || platform.Architecture == "" {
			return nil, fmt.Errorf("%q is not a platform; write it like linux/arm64, or use all", value)
		}
		switch platform.Architecture {
		case "x86_64":
			platform.Architecture = "amd64"
		case "aarch64":
			platform.Architecture = "arm64"
		}
		platforms = append(platforms, *platform)
	}
	return platforms, nil
}

// Include reports whether an image for this platform is wanted. It takes every
// variant unless one is named, since which of them a node prefers depends on its
// processor. As containerd does, it takes an image that states no platform.
func (ps Platforms) Include(have *v1.Platform) bool {
	if len(ps) == 0 || have == nil {
		return true
	}
	return slices.ContainsFunc(ps, func(want v1.Platform) bool {
		if want.OS != have.OS || want.Architecture != have.Architecture {
			return false
		}
		isBaseline := want.Variant == "v8" || want.Variant == "v1"
		return want.Variant == "" || want.Variant == have.Variant || (have.Variant == "" && isBaseline)
	})
}

// String lists the platforms as ParsePlatforms reads them.
func (ps Platforms) String() string {
	var names []string
	for _, platform := range ps {
		names = append(names, platform.String())
	}
	return strings.Join(names, ", ")
}

// NotAmong returns the error for an image that is only for other platforms.
func (ps Platforms) NotAmong(others Platforms) error {
	return fmt.Errorf("it has no image for %s, only for %s; %w", ps, others, ErrNoPlatform)
}

// checkIndex returns an error if m is an index with no entry for ps.
func (ps Platforms) checkIndex(m *Manifest) error {
	if len(m.Manifests) == 0 {
		return nil
	}
	var others Platforms
	for _, entry := range m.Manifests {
		if ps.Include(entry.Platform) {
			return nil
		}
		if !isAttestation(entry.Platform) {
			others = append(others, *entry.Platform)
		}
	}
	return ps.NotAmong(others)
}

// isAttestation relies on BuildKit filing those under the platform unknown/unknown.
func isAttestation(platform *v1.Platform) bool {
	return platform != nil && platform.OS == "unknown"
}
