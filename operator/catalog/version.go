package catalog

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/blang/semver/v4"

	"github.com/kreg-dev/kreg/operator/internal/property"
)

type packageValue struct {
	PackageName string `json:"packageName"`
	Version     string `json:"version"`
	Release     string `json:"release,omitempty"`
}

// version orders the bundles of a package. A release tells apart several
// packagings of one version, and sorts after none.
type version struct {
	semver.Version
	release string
}

func (v version) String() string {
	if v.release == "" {
		return v.Version.String()
	}
	return v.Version.String() + "-" + v.release
}

func (v version) compare(other version) int {
	if order := v.Compare(other.Version); order != 0 {
		return order
	}
	if v.release == "" || other.release == "" {
		return cmp.Compare(v.release, other.release)
	}
	a, _ := parseRelease(v.release)
	b, _ := parseRelease(other.release)
	return semver.Version{Pre: a}.Compare(semver.Version{Pre: b})
}

func parseRelease(release string) ([]semver.PRVersion, error) {
	if len(release) > property.MaxRelease {
		return nil, fmt.Errorf("it is longer than %d characters", property.MaxRelease)
	}
	var segments []semver.PRVersion
	for text := range strings.SplitSeq(release, ".") {
		segment, err := semver.NewPRVersion(text)
		if err != nil {
			return nil, err
		}
		segments = append(segments, segment)
	}
	return segments, nil
}

// version reads the bundle's one olm.package property.
func (b Bundle) version() (version, error) {
	value, err := b.packageProperty()
	if err != nil {
		return version{}, err
	}
	if value.PackageName != b.Package {
		return version{}, fmt.Errorf("its %s property names the package %q; make the two agree",
			property.TypePackage, value.PackageName)
	}
	return value.parse()
}

func (b Bundle) packageProperty() (packageValue, error) {
	var found []packageValue
	for _, p := range b.Properties {
		if p.Type != property.TypePackage {
			continue
		}
		var value packageValue
		if err := json.Unmarshal(p.Value, &value); err != nil {
			return packageValue{}, fmt.Errorf("property %s: %w", p.Type, property.PlainJSONError(err))
		}
		found = append(found, value)
	}
	if len(found) != 1 {
		return packageValue{}, fmt.Errorf("has %d %s properties; it needs exactly one, with packageName and version",
			len(found), property.TypePackage)
	}
	return found[0], nil
}

func (value packageValue) parse() (version, error) {
	parsed, err := semver.Parse(value.Version)
	if err != nil {
		return version{}, fmt.Errorf("version %q is not semver; write it as 1.2.3, with no leading v", value.Version)
	}
	if value.Release == "" {
		return version{Version: parsed}, nil
	}
	if _, err := parseRelease(value.Release); err != nil {
		return version{}, fmt.Errorf("release %q is invalid: %w", value.Release, err)
	}
	if len(parsed.Build) > 0 {
		return version{}, errors.New("has both a release and build metadata in its version; keep one")
	}
	return version{Version: parsed, release: value.Release}, nil
}

// versions maps the names of a package's bundles to their versions, leaving
// out those that have no valid one.
func (c *Catalog) versions(pkg string) map[string]version {
	versions := map[string]version{}
	for _, b := range c.Bundles {
		if b.Package != pkg {
			continue
		}
		if v, err := b.version(); err == nil {
			versions[b.Name] = v
		}
	}
	return versions
}
