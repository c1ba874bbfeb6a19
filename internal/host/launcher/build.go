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
		if order := semver.Compare(b.Version, other.Version); order != 0 || semver.Build(b.Version) == "" {
			return order > 0
		}
	}
	return b.Modified.After(other.Modified)
}

func ownBuild() build {
	b := build{Version: version.String()}
	if self, err := os.Executable(); err == nil {
		if stat, err := os.Stat(self); err == nil {
			b.Modified = stat.ModTime()
			b.ID = fmt.Sprint(stat.Size(), b.Modified.UnixNano())
		}
	}
	return b
}
