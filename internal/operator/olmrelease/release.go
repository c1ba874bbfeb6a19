// Package olmrelease installs OLM itself, from the manifests of its releases on GitHub.
package olmrelease

import (
	"fmt"
	"strings"

	"github.com/blang/semver/v4"

	"github.com/kreg-dev/kreg/internal/operator/olm"
)

// Syntax is what Parse reads.
const Syntax = "v0|v1[@VERSION]"

// Release names a release of OLM. The zero value is no OLM at all.
type Release struct {
	API olm.API
	// Version is a tag such as v1.5.1, or empty for the latest.
	Version string
}

// Parse reads [Syntax]. The empty text gives the zero Release.
func Parse(text string) (Release, error) {
	if text == "" {
		return Release{}, nil
	}
	name, version, named := strings.Cut(text, "@")
	api, err := olm.ParseAPI(name)
	if err != nil {
		return Release{}, fmt.Errorf("%w; write %s, such as v1@1.5.1", err, Syntax)
	}
	if !named || version == "latest" {
		return Release{API: api}, nil
	}
	parsed, err := semver.Parse(strings.TrimPrefix(version, "v"))
	if err != nil {
		return Release{}, fmt.Errorf("%q is not a whole version, such as 1.5.1", version)
	}
	if fmt.Sprint("v", parsed.Major) != name {
		return Release{}, fmt.Errorf("%s is not a release of OLM %s: their major versions differ", version, api)
	}
	return Release{API: api, Version: "v" + parsed.String()}, nil
}
