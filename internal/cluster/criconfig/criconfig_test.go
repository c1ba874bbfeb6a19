package criconfig

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/pelletier/go-toml/v2"

	"github.com/kreg-dev/kreg/containerd"
	"github.com/kreg-dev/kreg/internal/testing/expect"
)

const legacyPatch = `
[plugins."io.containerd.grpc.v1.cri".registry.mirrors."docker.io"]
  endpoint = ["https://z.example/v2/hub", "http://a.example", "http://a.example"]
[plugins."io.containerd.grpc.v1.cri".registry.mirrors."localhost:5555"]
  endpoint = ["http://kind-registry:5000"]
[plugins."io.containerd.grpc.v1.cri".registry.configs."z.example".tls]
  ca_file = "/ca.pem"
`

func TestConvertPatchTakesMirrorsAndTLS(t *testing.T) {
	edit, err := ConvertPatch(legacyPatch)
	expect.OK(t, err)
	expect.Equal(t, "the edit", edit, Edit{Legacy: containerd.Legacy{
		Mirrors: map[string][]string{
			"docker.io":      {"https://z.example/v2/hub", "http://a.example", "http://a.example"},
			"localhost:5555": {"http://kind-registry:5000"},
		},
		TLS: map[string]containerd.TLS{"z.example": {CAFile: "/ca.pem"}},
	}})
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
			criPlugin, []string{containerd.HostsDir, "/etc/docker/certs.d"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			edit, err := Configure(tc.config)
			if err != nil {
				t.Fatal(err)
			}
			registry := lookup(parse(t, edit.TOML), "plugins", tc.plugin, "registry")
			if diff := cmp.Diff(table{"config_path": containerd.HostsDir}, registry); diff != "" {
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

func TestAppendKeepsTheText(t *testing.T) {
	for _, text := range []string{
		"version = 2\n[plugins.\"io.containerd.grpc.v1.cri\".containerd]\n  # sed edits this\n  snapshotter = \"overlayfs\"",
		"version = 3\r\n[plugins.'io.containerd.cri.v1.images']\r\n  snapshotter = \"overlayfs\"\r\n",
	} {
		longer, ok := Append(text)
		if !ok || !strings.HasPrefix(longer, text) || expect.Must(Configure(longer)).TOML != longer {
			t.Errorf("Append(%q) = %q, %v", text, longer, ok)
		}
	}
	for _, text := range []string{"", "version = 2\n" + containerd.ConfigPatch, "version = 2\n" + legacyPatch} {
		if longer, ok := Append(text); ok {
			t.Errorf("Append(%q) = %q", text, longer)
		}
	}
}
