// Package version knows which kreg this is.
package version

import "runtime/debug"

// Devel is the version of a build that carries none.
const Devel = "devel"

// release is set by the linker in release builds.
var release string

// String returns a semantic version with a leading "v", or Devel.
func String() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return Devel
}
