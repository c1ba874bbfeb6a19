package containerd

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/pelletier/go-toml/v2"
)

// hostsFile is a hosts.toml as containerd reads it.
type hostsFile struct {
	endpoint
	Host map[string]endpoint `toml:"host"`
}

func files(t *testing.T, w Wiring) (parsed map[string]hostsFile, text map[string][]byte) {
	t.Helper()
	w.Host, w.Endpoint = "localhost:5555", "kreg-5555:5555"
	text, err := w.Files()
	if err != nil {
		t.Fatal(err)
	}
	parsed = map[string]hostsFile{}
	for path, content := range text {
		var file hostsFile
		if err := toml.Unmarshal(content, &file); err != nil {
			t.Fatalf("%s: %v\n%s", path, err, content)
		}
		if !strings.Contains(string(content), "\n[host]\n") {
			t.Errorf("%s has no host table, which containerd 1.6 needs:\n%s", path, content)
		}
		parsed[strings.TrimSuffix(path, "/hosts.toml")] = file
	}
	return parsed, text
}

const kregURL = "http://kreg-5555:5555"

func TestFallbackDecidesTheServer(t *testing.T) {
	for fallback, want := range map[bool]string{true: "", false: kregURL} {
		got, _ := files(t, Wiring{Fallback: fallback})
		if got[anyHost].URL != want {
			t.Errorf("fallback %v: server = %q, want %q", fallback, got[anyHost].URL, want)
		}
		for _, own := range []string{"localhost:5555", "127.0.0.1:5555", "kreg-5555:5555"} {
			if got[own].URL != kregURL {
				t.Errorf("fallback %v: %s has server %q, want kreg", fallback, own, got[own].URL)
			}
		}
	}
}

func TestDirectHostsBypassKreg(t *testing.T) {
	_, text := files(t, Wiring{Direct: []string{"corp.example:8443"}})
	if file := string(text["corp.example:8443/hosts.toml"]); file == "" || strings.Contains(file, kregURL) {
		t.Errorf("hosts.toml of a direct host:\n%s", file)
	}
}

func TestClusterNameStaysText(t *testing.T) {
	name := "a'\"\n[host.\"http://elsewhere\"]"
	got, _ := files(t, Wiring{Cluster: name})
	if file := got[anyHost]; len(file.Host) != 1 || file.Host[kregURL].Header["Kreg-Cluster"] != name {
		t.Errorf("got %+v", file)
	}
}

func TestBadHostsAreAllReported(t *testing.T) {
	_, err := Wiring{Host: "localhost:1", Endpoint: "kreg:1", Direct: []string{"../etc", "https://quay.io"}}.Files()
	if err == nil || !strings.Contains(err.Error(), "../etc") || !strings.Contains(err.Error(), "https://quay.io") {
		t.Errorf("got %v", err)
	}
}

const legacyPatch = `
[plugins."io.containerd.grpc.v1.cri".registry.mirrors."docker.io"]
  endpoint = ["https://z.example/v2/hub", "http://a.example", "http://a.example"]
[plugins."io.containerd.grpc.v1.cri".registry.mirrors."localhost:5555"]
  endpoint = ["http://kind-registry:5000"]
[plugins."io.containerd.grpc.v1.cri".registry.configs."z.example".tls]
  ca_file = "/ca.pem"
`

func TestLegacyMirrorsFollowKreg(t *testing.T) {
	edit, err := ConvertPatch(legacyPatch)
	if err != nil || edit.TOML != "" {
		t.Fatalf("ConvertPatch left %q, %v", edit.TOML, err)
	}
	got, text := files(t, Wiring{Fallback: true, Legacy: edit.Legacy})
	hub := string(text["docker.io/hosts.toml"])
	order := []int{strings.Index(hub, kregURL), strings.Index(hub, "z.example"), strings.Index(hub, "a.example")}
	if order[0] < 0 || !slices.IsSorted(order) {
		t.Errorf("mirrors are out of order:\n%s", hub)
	}
	if z := got["docker.io"].Host["https://z.example/v2/hub"]; z.CA != "/ca.pem" || !z.OverridePath {
		t.Errorf("the mirror lost its settings: %+v", z)
	}
	if own := slices.Collect(maps.Keys(got["localhost:5555"].Host)); !slices.Equal(own, []string{kregURL}) {
		t.Errorf("kreg's own name goes to %v", own)
	}

	got, _ = files(t, Wiring{Legacy: edit.Legacy})
	if hub := got["docker.io"]; len(hub.Host) != 1 || hub.URL != kregURL {
		t.Errorf("without fallback, docker.io has %+v", hub)
	}
}

func TestConvertPatchKeepsTheRest(t *testing.T) {
	rest := `
[plugins."io.containerd.grpc.v1.cri".registry.configs."z.example".auth]
  username = "u"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.empty]
`
	edit, err := ConvertPatch(legacyPatch + rest)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(parse(t, rest), parse(t, edit.TOML)); diff != "" {
		t.Error(diff)
	}
	if edit, _ := ConvertPatch("# mine\n" + rest); edit.TOML != "# mine\n"+rest {
		t.Errorf("a patch with nothing to convert became:\n%s", edit.TOML)
	}
}

func TestConfigure(t *testing.T) {
	for name, tc := range map[string]struct {
		config, plugin string
		dirs           []string
	}{
		"no path":   {"version = 2\n", criPlugin, nil},
		"version 3": {"version = 3\n", imagesPlugin, nil},
		"mirrors":   {"version = 2\n" + legacyPatch, criPlugin, nil},
		"two directories": {
			"version = 2\n[plugins.'io.containerd.grpc.v1.cri'.registry]\nconfig_path = '/etc/containerd/certs.d:/etc/docker/certs.d'",
			criPlugin, []string{HostsDir, "/etc/docker/certs.d"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			edit, err := Configure(tc.config)
			if err != nil {
				t.Fatal(err)
			}
			registry := lookup(parse(t, edit.TOML), "plugins", tc.plugin, "registry")
			if diff := cmp.Diff(table{"config_path": HostsDir}, registry); diff != "" {
				t.Error(diff)
			}
			if !slices.Equal(edit.Dirs, tc.dirs) {
				t.Errorf("Dirs = %v, want %v", edit.Dirs, tc.dirs)
			}
			if again, _ := Configure(edit.TOML); again.TOML != edit.TOML {
				t.Error("a second run changed the file, which would restart containerd")
			}
		})
	}
}

func TestConfigureRefuses(t *testing.T) {
	for config, want := range map[string]string{
		"root = '/x'":       "version 2",
		"version = 2\n[a\n": "line 2",
		"version = 2\n[plugins.'io.containerd.grpc.v1.cri'.registry.mirrors.a]\nendpoint = 1": "registry table",
	} {
		if _, err := Configure(config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Configure(%q) = %v, want %q in it", config, err, want)
		}
	}
}

func parse(t *testing.T, text string) table {
	t.Helper()
	root := table{}
	if err := toml.Unmarshal([]byte(text), &root); err != nil {
		t.Fatal(err)
	}
	return root
}
