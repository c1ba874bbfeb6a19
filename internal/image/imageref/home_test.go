package imageref

import (
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
	home := Home{Port: 5001, Alias: "registry:5001"}
	digest := "sha256:" + strings.Repeat("a", 64)
	for _, tc := range []struct{ name, repository, formatted string }{
		{"manager:dev", "docker.io/library/manager", "docker.io/library/manager:dev"},
		{"org/app", "docker.io/org/app", "docker.io/org/app:latest"},
		{"index.docker.io/nginx:1", "docker.io/library/nginx", "docker.io/library/nginx:1"},
		{"Quay.IO/org/app:1", "quay.io/org/app", "quay.io/org/app:1"},
		{"quay.io/org/app@" + digest, "quay.io/org/app", "quay.io/org/app@" + digest},
		{"quay.io/org/app:1@" + digest, "quay.io/org/app", "quay.io/org/app:1@" + digest},
		{"host:5000/app:1", "host__5000/app", "host:5000/app:1"},
		{"localhost/app:1", "localhost/app", "localhost/app:1"},
		{"localhost:5000/app:1", "localhost__5000/app", "localhost:5000/app:1"},
		{"localhost:5001/app:1", "app", "localhost:5001/app:1"},
		{"127.0.0.1:5001/org/app:1", "org/app", "localhost:5001/org/app:1"},
		{"kreg:5001/app:1", "app", "localhost:5001/app:1"},
		{"registry:5001/app:1", "app", "localhost:5001/app:1"},
		{"localhost:5001/my.app:1", "my.app", "localhost:5001/my.app:1"},
		{"localhost:5001/quay.io/org/app:1", "quay.io/org/app", "quay.io/org/app:1"},
		{"localhost:5001/docker.io/nginx:1", "docker.io/library/nginx", "docker.io/library/nginx:1"},
		{"localhost:5001/host__5000/app:1", "host__5000/app", "host:5000/app:1"},
	} {
		ref, err := home.Parse(tc.name)
		if err != nil {
			t.Errorf("Parse(%q): %v", tc.name, err)
			continue
		}
		if ref.Repository != tc.repository || home.Format(ref) != tc.formatted {
			t.Errorf("Parse(%q) = %q, formatted %q; want %q, %q", tc.name, ref.Repository, home.Format(ref), tc.repository, tc.formatted)
		}
	}
}

func TestParseRefuses(t *testing.T) {
	for _, name := range []string{"", "App", "Org/app", "a b", "app:", "app@sha256:12", "../app", "[::1]:5000/app", strings.Repeat("a", 300)} {
		if ref, err := (Home{Port: 5001}).Parse(name); err == nil {
			t.Errorf("Parse(%q) = %v, want an error", name, ref)
		}
	}
}

func FuzzFormatRoundTrip(f *testing.F) {
	for _, name := range []string{"app", "host:5000/a/b:c", "localhost:5001/a__1/b", "localhost:5001/docker.io/x"} {
		f.Add(name)
	}
	home := Home{Port: 5001}
	f.Fuzz(func(t *testing.T, name string) {
		ref, err := home.Parse(name)
		if host, _, _ := ref.Upstream(); err != nil || home.Owns(host) {
			return
		}
		if again, err := home.Parse(home.Format(ref)); err != nil || again != ref {
			t.Errorf("%q is %+v, but its formatted name is %+v", name, ref, again)
		}
	})
}
