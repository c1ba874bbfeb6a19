package project

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/testing/expect"
)

func env(pairs ...string) LookupEnv {
	return func(name string) (string, bool) {
		for _, pair := range pairs {
			if value, ok := strings.CutPrefix(pair, name+"="); ok {
				return value, true
			}
		}
		return "", false
	}
}

func load(t *testing.T, text string, variables ...string) *Project {
	t.Helper()
	goMod := "module m\nrequire (\n x.io/opm v1.50.0\n x.io/old v2.0.0+incompatible\n x.io/fork v1.0.0\n)\nreplace x.io/fork => y.io/fork v1.0.1\n"
	p, err := Load(filepath.Join(expect.Files(t, t.TempDir(), map[string]string{"test/kreg.yaml": text, "go.mod": goMod}), "test"), env(variables...))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestFind(t *testing.T) {
	root := expect.Files(t, t.TempDir(), map[string]string{"a/kreg.yaml": "port: 1", "a/b/c/f": "", "a/locked/kreg.lock": "", "a/locked/d/f": "", "none/f": ""})
	for start, want := range map[string]string{"a/b/c": "a", "a/locked/d": "a/locked", "none": "none"} {
		p, err := Find(filepath.Join(root, start), env())
		if err != nil || p.Dir != filepath.Join(root, want) || p.Found == (want == "none") {
			t.Errorf("from %s: got %+v, %v", start, p, err)
		}
	}
	if _, err := Find(expect.Files(t, t.TempDir(), map[string]string{"kreg.yml": ""}), env()); err == nil || !strings.Contains(err.Error(), "rename it to kreg.yaml") {
		t.Errorf("got %v", err)
	}
}

func TestSettings(t *testing.T) {
	p := load(t, `
port: ${PORT:-5002}
parent: ${PARENT:-}
upstreams:
  docker.io: https://mirror.example.com
  ghcr.io: {credentials: docker}
  localhost:5000: {usernameEnv: U, passwordEnv: P}
direct: [gcr.io]
`)
	want := Config{Port: 5002, Direct: []string{"gcr.io"}, Upstreams: map[string]Upstream{
		"docker.io":      {URL: "https://mirror.example.com"},
		"ghcr.io":        {Credentials: DockerCredentials},
		"localhost:5000": {UsernameEnv: "U", PasswordEnv: "P"},
	}}
	if diff := cmp.Diff(want, p.Config); diff != "" {
		t.Error(diff)
	}
}

func TestVariablesStayText(t *testing.T) {
	for written, want := range map[string]string{
		"${YAML}":               "a: [b] # ${EMPTY}\nport: 1",
		"<${EMPTY}>":            "<>",
		"${EMPTY:-${NO:-1.10}}": "1.10",
		"$${YAML} $YAML $$":     "${YAML} $YAML $$",
		"${gomod:x.io/opm}":     "v1.50.0",
		"${gomod:x.io/old}":     "v2.0.0",
		"${gomod:x.io/fork}":    "v1.0.1",
		"${gomod:x.io/no:-v0}":  "v0",
	} {
		p := load(t, "images:\n- name: a\n  context: .\n  args:\n    A: "+written, "EMPTY=", "YAML=a: [b] # ${EMPTY}\nport: 1")
		if image := p.Images[0]; image.Args["A"] != want || image.Err != nil {
			t.Errorf("%s gave %q, %v", written, image.Args["A"], image.Err)
		}
	}
}

func TestUnsetVariableBreaksOnlyItsImage(t *testing.T) {
	p := load(t, "publishTo: ${TO}\nimages:\n- name: quay.io/t/a:${TAG}\n  from: b\n- name: c\n  from: d\n")
	if err := p.Images[0].Err; err == nil || !strings.Contains(err.Error(), "kreg.yaml:3: images[0].name: the variable TAG is not set") {
		t.Errorf("got %v", err)
	}
	if p.Images[1].Err != nil || p.PublishToErr == nil || !p.DeclaresStandIn("quay.io/t/a:any") {
		t.Errorf("got %+v", p)
	}
}

func TestAllProblemsAtOnce(t *testing.T) {
	lines := []struct{ text, problem string }{
		{"port: 70000", "is not a port"},
		{"upstreams:", ""},
		{"  https://quay.io: http://m", "is not a registry host"},
		{"  a.io: https://me:secret@m", "holds credentials"},
		{"  b.io: {usernameEnv: U}", "needs both"},
		{"  c.io: ${UNSET}", "UNSET is not set"},
		{"standins: []", `did you mean "standIns"`},
		{"images:", ""},
		{"- {name: a}", "has no source"},
		{"- {name: UPPER, from: b}", "is not an image name"},
		{"- {name: b, binary: x, target: t}", "does not apply to a files source"},
		{"- {name: 'docker.io/library/b:latest', from: c}", "is also the name of images[2]"},
		{"- {name: d, files: {etc: x}}", "absolute path"},
		{"- {name: e, git: {url: u}}", "needs url"},
	}
	var text string
	var want []string
	for _, line := range lines {
		if text += line.text + "\n"; line.problem != "" {
			want = append(want, line.problem)
		}
	}
	_, err := Load(expect.Files(t, t.TempDir(), map[string]string{ConfigFile: text}), env())
	if err == nil {
		t.Fatal("no error")
	}
	got := strings.Split(err.Error(), "\n")
	if len(got) != len(want) || strings.Contains(err.Error(), "secret") {
		t.Fatalf("got:\n%v", err)
	}
	for i := range want {
		if !strings.Contains(got[i], want[i]) {
			t.Errorf("got %s, want %s", got[i], want[i])
		}
	}
}

func TestNames(t *testing.T) {
	p := load(t, `
standIns: [quay.io/t/any, quay.io/t/one:1]
images:
- {name: "manager:dev", from: x}
- {name: "quay.io/t/app:1", from: x}
- {name: "quay.io/t/app:2", from: x}
- {name: ghcr.io/t/kcp, git: {url: u, ref: main}}
`)
	for name, want := range map[string]bool{
		"quay.io/t/any:9": true, "quay.io/t/one:1": true, "quay.io/t/one:2": false,
		"docker.io/library/manager:dev": true, "manager:other": false, "ghcr.io/t/kcp:v0.1.999": true,
	} {
		if p.DeclaresStandIn(name) != want {
			t.Errorf("DeclaresStandIn(%s) is not %t", name, want)
		}
	}
	for name, want := range map[string]int{"app": 2, "app:2": 1, "quay.io/t/app": 2, "localhost:5001/manager:dev": 1, "kcp": 1, "t/app": 0} {
		if got := p.Matching(imageref.Home{Port: 5001}, name); len(got) != want {
			t.Errorf("%s matches %d images, want %d", name, len(got), want)
		}
	}
}
