// Package version knows which kreg this is.
package version

import (
	"runtime"
	"runtime/debug"
)

// Devel is the version of a build that carries none.
const Devel = "devel"

const modulePath = "github.com/kreg-dev/kreg"

// release is set by the linker in release builds.
var release string

// Info describes a build.
type Info struct {
	// Version is a semantic version with a leading "v", or Devel.
	Version string `json:"version"`
	// Commit is empty unless kreg was built in a git checkout.
	Commit   string `json:"commit,omitempty"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

// Get describes the running kreg.
func Get() Info {
	build, _ := debug.ReadBuildInfo()
	return describe(release, build)
}

// String returns the running kreg's Version.
func String() string { return Get().Version }

func describe(release string, build *debug.BuildInfo) Info {
	info := Info{Version: Devel, Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	if build == nil {
		build = &debug.BuildInfo{}
	}
	// kreg is a dependency when it runs as a library, or through `go tool`.
	for _, module := range append([]*debug.Module{&build.Main}, build.Deps...) {
		hasVersion := module.Replace == nil && module.Version != "" && module.Version != "(devel)"
		if module.Path == modulePath && hasVersion {
			info.Version = module.Version
		}
	}
	for _, setting := range build.Settings {
		if setting.Key == "vcs.revision" && build.Main.Path == modulePath {
			info.Commit = setting.Value
		}
	}
	if release != "" {
		info.Version = release
	}
	return info
}
