package launcher

import (
	"fmt"
	"os"
	"time"

	"golang.org/x/mod/semver"

	"github.com/kreg-dev/kreg/internal/base/version"
)

// build identifies the kreg that a registry runs.
type build struct {
	Version  string    `json:"version"`
	ID       string    `json:"id"`
	Modified time.Time `json:"modified"`
}

// newerThan compares by version. Builds with none, such as those of a checkout,
// are compared by the time of their binaries.
func (b build) newerThan(other build) bool {
	if b.ID == other.ID {
		return false
	}
	if semver.IsValid(b.Version) && semver.IsValid(other.Version) {
		order := semver.Compare(b.Version, other.Version)
		// A version such as v1.0.0+dirty does not say what was built.
		exact := semver.Build(b.Version) == ""
		if order != 0 || exact {
			return order > 0
		}
	}
	return b.Modified.After(other.Modified)
}

// ownBuild has only a version if the running program's file cannot be found.
func ownBuild() build {
	own := build{Version: version.String()}
	self, err := os.Executable()
	if err != nil {
		return own
	}
	stat, err := os.Stat(self)
	if err != nil {
		return own
	}
	own.Modified = stat.ModTime()
	own.ID = fmt.Sprint(stat.Size(), own.Modified.UnixNano())
	return own
}
