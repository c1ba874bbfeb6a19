// Package selector turns words such as "previous-minor" into a version.
package selector

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/blang/semver/v4"
)

// The selectors that are words. The other kind is a series: 1.x or 1.2.x.
const (
	Latest        = "latest"
	PreviousPatch = "previous-patch"
	PreviousMinor = "previous-minor"
	PreviousMajor = "previous-major"
)

// Words lists the selectors that are words.
func Words() []string { return []string{Latest, PreviousPatch, PreviousMinor, PreviousMajor} }

// Range holds the releases from Min up to, but not including, Below. It never
// holds a pre-release.
type Range struct {
	Min   semver.Version
	Below *semver.Version // nil for no limit
}

// String writes the range as Helm reads it.
func (r Range) String() string {
	if r.Below == nil {
		return ">=" + r.Min.String()
	}
	return ">=" + r.Min.String() + " <" + r.Below.String()
}

// Newest returns the newest of candidates in the range, as it is written
// there. Candidates that are not versions are passed over.
func (r Range) Newest(candidates []string) (string, error) {
	var newest string
	var best semver.Version
	for _, candidate := range candidates {
		version, err := parse(candidate)
		if err != nil || !r.contains(version) {
			continue
		}
		if newest == "" || version.GT(best) {
			newest = candidate
			best = version
		}
	}
	if newest == "" {
		shown := strings.Join(candidates[max(0, len(candidates)-10):], ", ")
		return "", fmt.Errorf("no release is %s, among %d found [%s]", r, len(candidates), shown)
	}
	return newest, nil
}

func (r Range) contains(version semver.Version) bool {
	if len(version.Pre) > 0 || version.LT(r.Min) {
		return false
	}
	return r.Below == nil || version.LT(*r.Below)
}

func parse(text string) (semver.Version, error) {
	return semver.Parse(strings.TrimPrefix(text, "v"))
}

// Is reports whether text is a selector rather than a version.
func Is(text string) bool {
	_, isSeries := series(text)
	return isSeries || slices.Contains(Words(), text)
}

func series(text string) (Range, bool) {
	match := regexp.MustCompile(`^v?(\d+)(\.\d+)?\.x$`).FindStringSubmatch(text)
	if match == nil {
		return Range{}, false
	}
	major, minor := match[1], match[2]
	first, err := semver.ParseTolerant(major + minor)
	if err != nil {
		return Range{}, false
	}
	if minor == "" {
		return Range{Min: first, Below: &semver.Version{Major: first.Major + 1}}, true
	}
	return Range{Min: first, Below: &semver.Version{Major: first.Major, Minor: first.Minor + 1}}, true
}

// Resolve returns the version that text selects, or text if it is no selector.
// It learns what exists from newest, which returns the newest release in a range.
func Resolve(text string, newest func(Range) (string, error)) (string, error) {
	if r, ok := series(text); ok {
		return newest(r)
	}
	if !Is(text) {
		return text, nil
	}
	latest, err := newest(Range{})
	if err != nil {
		return "", err
	}
	if text == Latest {
		return latest, nil
	}
	below, err := parse(latest)
	if err != nil {
		return "", fmt.Errorf("the latest release, %q, is not a semantic version", latest)
	}
	switch text {
	case PreviousMajor:
		below.Minor = 0
		below.Patch = 0
	case PreviousMinor:
		below.Patch = 0
	}
	below.Build = nil
	if below.EQ(semver.Version{}) {
		return "", fmt.Errorf("the latest release is %s, so there is no %s", latest, text)
	}
	return newest(Range{Below: &below})
}
