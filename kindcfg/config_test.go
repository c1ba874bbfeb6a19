package kindcfg

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"

	"github.com/kreg-dev/kreg/containerd"
)

const header = "kind: Cluster\napiVersion: kind.x-k8s.io/v1alpha4\n"

const userConfig = "# Our cluster.\n" + header + `featureGates: {Foo: true}
networking:
  podSubnet: 10.1.0.0/16 # not the default
containerdConfigPatches:
- |-
  [plugins."io.containerd.grpc.v1.cri".registry.mirrors."docker.io"]
    endpoint = ["https://mirror.example"]
- |-
  [debug]
    level = "debug"
nodes:
- role: control-plane
  extraPortMappings: [{containerPort: 80, hostPort: 8080}]
- &worker
  role: worker
  extraMounts: &mounts
  - {hostPath: /a, containerPath: /a}
- *worker
- <<: *worker
  labels: {tier: b}
- role: worker
  extraMounts: *mounts
`

func render(t *testing.T, text string) string {
	t.Helper()
	config, err := Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	if err := config.MountHosts("/state: #dir"); err != nil {
		t.Fatal(err)
	}
	out, err := config.YAML()
	if err != nil {
		t.Fatal(err)
	}
	return string(out)
}

func decode(t *testing.T, text string) (cluster v1alpha4.Cluster) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(text), &cluster); err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	return cluster
}

func TestNothingOfTheUsersIsLost(t *testing.T) {
	want := decode(t, userConfig)
	want.ContainerdConfigPatches[0] = containerd.ConfigPatch
	for i := range want.Nodes {
		want.Nodes[i].ExtraMounts = append(want.Nodes[i].ExtraMounts,
			v1alpha4.Mount{HostPath: "/state: #dir", ContainerPath: containerd.HostsDir, Readonly: true})
	}
	got := render(t, userConfig)
	if diff := cmp.Diff(want, decode(t, got)); diff != "" {
		t.Error(diff)
	}
	for _, comment := range []string{"# Our cluster.", "# not the default"} {
		if !strings.Contains(got, comment) {
			t.Errorf("lost the comment %q:\n%s", comment, got)
		}
	}
	if again := render(t, got); again != got {
		t.Errorf("a second pass changed the config:\n%s", cmp.Diff(got, again))
	}
}

func TestLegacyMirrorsAreHandedOver(t *testing.T) {
	config, err := Parse([]byte(userConfig))
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(map[string][]string{"docker.io": {"https://mirror.example"}}, config.Legacy().Mirrors); diff != "" {
		t.Error(diff)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	want := render(t, userConfig)
	encoder := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder()
	utf16, err := encoder.String(strings.ReplaceAll(userConfig, "\n", "\r\n"))
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"CRLF":            strings.ReplaceAll(userConfig, "\n", "\r\n"),
		"BOM":             "\ufeff" + userConfig,
		"UTF-16":          utf16,
		"empty documents": "---\n---\n" + userConfig + "---\n",
		"other documents": "kind: Notes\ntext: a\n---\n" + userConfig,
	} {
		if diff := cmp.Diff(want, render(t, text)); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestParseRefuses(t *testing.T) {
	for text, want := range map[string]string{
		header + "nodez: []":                                        `line 3: unknown key "nodez"; did you mean "nodes"?`,
		header + "nodes:\n- role: workers":                          `line 4: nodes[0].role: "workers" is not one of control-plane, worker`,
		header + "nodes:\n- extraPortMappings:\n  - protocol: http": "line 5: nodes[0].extraPortMappings[0].protocol",
		header + "networking: {apiServerPort: '80'}":                "line 3: kind takes no quotes around `80`",
		header + "kubeadmConfigPatches: a":                          "line 3: kind takes a list here",
		header + "x-anchors: a":                                     `line 3: kind has no key "x-anchors"`,
		header + "nodes:\n\t- role: worker":                         "line 4: invalid YAML: indented with a tab",
		header + header:                                             `line 3: key "kind" is already set on line 1`,
		header + "<<<<<<< HEAD":                                     "line 3: a merge conflict",
		header + "nodes: [":                                         "line 3",
		header + "---\n" + header:                                   "second Cluster",
		"kind: Cluster\napiVersion: x":                              `apiVersion is "x"`,
		"kind: cluster":                                             `line 1: it has the kind "cluster"`,
		"hello":                                                     "not a kind config",
		header + "containerdConfigPatches: ['[a']":                  "line 3: containerdConfigPatches",
		jsonPatch("{"):                                              "line 4: containerdConfigPatchesJSON6902",
		jsonPatch(`{"op": "add", "path": "REGISTRY/mirrors/docker.io", "value": {}}`):       "write it as TOML",
		jsonPatch(`{"op": "add", "path": "REGISTRY", "value": {"mirrors": {}}}`):            "write it as TOML",
		jsonPatch(`{"op": "add", "path": "REGISTRY/configs", "value": {"a": {"tls": {}}}}`): "write it as TOML",
		strings.Repeat("#", MaxSize+1): "larger than 1 MiB",
	} {
		if _, err := Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Parse(%.60q) = %v, want %q in it", text, err, want)
		}
	}
}

func TestConflictsAreExplained(t *testing.T) {
	config, _ := Parse([]byte(userConfig))
	if err := config.SetWorkers(1); err == nil || !strings.Contains(err.Error(), "lists 4") {
		t.Errorf("SetWorkers(1) = %v", err)
	}
	config, _ = Parse([]byte(header + "nodes: [{extraMounts: [{hostPath: /mine, containerPath: /etc/containerd/certs.d}]}]"))
	if err := config.MountHosts("/state"); err == nil || !strings.Contains(err.Error(), "/mine") {
		t.Errorf("MountHosts = %v", err)
	}
}

func jsonPatch(operations string) string {
	operations = strings.ReplaceAll(operations, "REGISTRY", "/plugins/io.containerd.grpc.v1.cri/registry")
	return header + "containerdConfigPatchesJSON6902:\n- '[" + operations + "]'"
}

func TestAJSONPatchThatUndoesTheWiringIsNoticed(t *testing.T) {
	for operations, want := range map[string]string{
		`{"op": "add", "path": "REGISTRY", "value": {"config_path": "/opt"}}`:                    "config_path to /opt",
		`{"op": "replace", "path": "REGISTRY/config_path", "value": "/opt"}`:                     "config_path to /opt",
		`{"op": "replace", "path": "REGISTRY", "value": {}}`:                                     "line 4 of the kind config removes",
		`{"op": "remove", "path": "/plugins"}`:                                                   "line 4 of the kind config removes",
		`{"op": "move", "from": "REGISTRY", "path": "/x"}`:                                       "line 4 of the kind config removes",
		`{"op": "add", "path": "REGISTRY", "value": {"config_path": "/etc/containerd/certs.d"}}`: "",
		`{"op": "add", "path": "REGISTRY/configs", "value": {"a": {"auth": {}}}}`:                "",
		`{"op": "remove", "path": "REGISTRY/mirrors"}, {"op": "test", "path": "REGISTRY"}`:       "",
	} {
		config, err := Parse([]byte(jsonPatch(operations)))
		if err != nil {
			t.Fatal(err)
		}
		err = config.MountHosts("/state")
		if (err == nil) != (want == "") || (err != nil && !strings.Contains(err.Error(), want)) {
			t.Errorf("%s: got %v, want %q", operations, err, want)
		}
	}
}
