package helmrepo

import (
	"fmt"

	"github.com/Masterminds/semver/v3"
)

// Series is the releases that one sort of range takes: all, those of a major version, or those of a minor one.
type Series struct {
	// Name is AllReleases, or a range such as 1.x or 1.2.x.
	Name string
	// Ceiling is a version of the series that is above all real ones.
	Ceiling string
}

// AllReleases names the series that Helm chooses from when it is given no version.
const AllReleases = "*"

// SeriesOf returns the series that a version is in, the widest first. A prerelease is in none.
func SeriesOf(version string) []Series {
	parsed, err := semver.NewVersion(version)
	if err != nil || parsed.Prerelease() != "" {
		return nil
	}
	major := fmt.Sprint(parsed.Major())
	minor := fmt.Sprintf("%s.%d", major, parsed.Minor())
	return []Series{
		{Name: AllReleases, Ceiling: "999999.0.0"},
		{Name: major + ".x", Ceiling: major + ".999999.0"},
		{Name: minor + ".x", Ceiling: minor + ".999999"},
	}
}
