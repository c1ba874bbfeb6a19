package version

import (
	"runtime/debug"
	"testing"
)

func TestDescribe(t *testing.T) {
	kreg := func(version string) debug.Module { return debug.Module{Path: modulePath, Version: version} }
	commit := []debug.BuildSetting{{Key: "vcs.revision", Value: "abc"}}
	for name, c := range map[string]struct {
		release         string
		build           *debug.BuildInfo
		version, commit string
	}{
		"release":       {"v1.2.0", &debug.BuildInfo{Main: kreg("v1.1.1-0.20260101000000-abc"), Settings: commit}, "v1.2.0", "abc"},
		"go install":    {"", &debug.BuildInfo{Main: kreg("v1.2.0")}, "v1.2.0", ""},
		"go run":        {"", &debug.BuildInfo{Main: kreg("(devel)")}, Devel, ""},
		"no build info": {"", nil, Devel, ""},
		"library": {"", &debug.BuildInfo{
			Main: debug.Module{Path: "example.com/operator", Version: "v9.0.0"}, Deps: []*debug.Module{new(kreg("v1.2.0"))}, Settings: commit,
		}, "v1.2.0", ""},
	} {
		if got := describe(c.release, c.build); got.Version != c.version || got.Commit != c.commit {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}
