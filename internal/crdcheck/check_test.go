package crdcheck

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/sirupsen/logrus"
	"golang.org/x/mod/semver"
	"sigs.k8s.io/yaml"

	"github.com/kreg-dev/kreg/internal/corpus"
	"github.com/kreg-dev/kreg/internal/kube"
	"github.com/kreg-dev/kreg/internal/kube/kubetest"
	"github.com/kreg-dev/kreg/internal/mockregistry"
	"github.com/kreg-dev/kreg/internal/program"
	"github.com/kreg-dev/kreg/operator/bundle"
)

// crdOf returns a CRD whose spec has the given string fields, the first on line 19.
func crdOf(kind, group string, fields ...string) string {
	text := fmt.Sprintf(`apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[1]ss.%[3]s}
spec:
  group: %[3]s
  scope: Namespaced
  names: {kind: %[2]s, plural: %[1]ss}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
`, strings.ToLower(kind), kind, group)
	for _, field := range fields {
		text += "              " + field + ": {type: string}\n"
	}
	return text
}

func widgetCRD(fields ...string) string { return crdOf("Widget", "x.io", fields...) }

const (
	widget      = "{apiVersion: x.io/v1, kind: Widget, metadata: {name: w, namespace: shop}, spec: {b: x}}\n"
	fieldGone   = "breaking: widgets.x.io v1 spec.b: field removed: string -> (none) [field-removed]\n"
	objectLoses = "breaking: widgets.x.io v1 shop/w spec.b: loses this field [object-pruned]\n"
	chartYAML   = "{apiVersion: v2, name: c, version: 1.0.0}"
)

// inDir makes a folder of files the working directory.
func inDir(t *testing.T, files map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	t.Setenv("GIT_CEILING_DIRECTORIES", os.TempDir())
	write(t, files)
}

func write(t testing.TB, files map[string]string) {
	t.Helper()
	for name, text := range files {
		if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

// check returns the text of a run and what it logged, or its error.
func check(t *testing.T, opts Options, releases ...string) string {
	t.Helper()
	var out bytes.Buffer
	log := logrus.New()
	log.SetOutput(&out)
	log.SetFormatter(&logrus.TextFormatter{DisableTimestamp: true, DisableQuote: true})
	opts.Releases, opts.Log = releases, log
	result, err := Run(t.Context(), opts)
	if err != nil {
		return "error: " + err.Error()
	}
	result.WriteText(&out)
	return filepath.ToSlash(out.String())
}

func same(t *testing.T, got, want string) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func has(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("no %q in:\n%s", part, got)
		}
	}
}

func need(t *testing.T, program string) {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil && os.Getenv("CI") != "" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip(err)
	}
}

func run(t *testing.T, name string, args ...string) string {
	t.Helper()
	out, err := program.Output(t.Context(), name, args...)
	if err != nil {
		t.Fatal(err)
	}
	return string(out)
}

func TestPaths(t *testing.T) {
	inDir(t, map[string]string{
		"old.yaml":                         "\ufeff" + strings.ReplaceAll(widget+"---\n"+widgetCRD("a", "b"), "\n", "\r\n"),
		"new/bases/w.yaml":                 widgetCRD("a"),
		"new/bases/copy.yml":               widgetCRD("a"),
		"new/kustomization.yaml":           "resources: [bases/w.yaml]",
		"bundle/manifests/w.yaml":          widgetCRD("a", "b"),
		"bundle/metadata/annotations.yaml": "annotations: {}",
		"bundle/tests/other.yaml":          widgetCRD("z"),
		"patched/w.yaml":                   widgetCRD("a", "b"),
		"patched/patch.yaml":               "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.x.io}}",
		"twice/1.yaml":                     widgetCRD("a"),
		"twice/2.yaml":                     widgetCRD("b"),
		"unstored.yaml":                    strings.Replace(widgetCRD("a"), "storage: true", "storage: false", 1),
		"sample.yaml":                      widget,
	})
	same(t, check(t, Options{}, "old.yaml", "new"), fieldGone)
	same(t, check(t, Options{}, "new", "old.yaml"), "")
	same(t, check(t, Options{Stdin: strings.NewReader(widgetCRD("a"))}, "bundle", "-"), fieldGone)
	same(t, check(t, Options{Objects: []string{"old.yaml"}}, "bundle", "old.yaml", "new", "new/bases"), "# old.yaml -> new\n"+fieldGone+objectLoses)
	has(t, check(t, Options{}, "old.yaml", "patched"), "patched/patch.yaml:1 is a patch and is not applied")
	has(t, check(t, Options{}, "old.yaml", "sample.yaml"), "sample.yaml holds no CRDs", "[crd-removed]")

	has(t, check(t, Options{}, "sample.yaml", "new"), "error: sample.yaml holds no CRDs")
	has(t, check(t, Options{}, "nowhere", "v9:crds"), "error: nowhere does not exist", `"v9" is not a git revision here`)
	has(t, check(t, Options{}, "twice", "unstored.yaml"), "2.yaml:1: widgets.x.io differs from its copy at twice", "unstored.yaml:1: the CRD needs exactly one")
	has(t, check(t, Options{Objects: []string{"new"}}, "old.yaml", "new"), "error: --objects: new holds no object of these CRDs")

	image := Options{OpenBundle: func(_ context.Context, name string) (*bundle.Bundle, error) {
		fields := map[string][]string{"quay.io/x/bundle:1": {"a", "b"}, "x/bundle": {"a"}}[name]
		b := &bundle.Bundle{CRDs: []*definition{{}}}
		return b, yaml.Unmarshal([]byte(widgetCRD(fields...)), b.CRDs[0])
	}}
	same(t, check(t, image, "quay.io/x/bundle:1", "bundle:x/bundle"), fieldGone)
}

func TestGitRevisions(t *testing.T) {
	need(t, "git")
	inDir(t, map[string]string{"config/crd/w.yaml": widgetCRD("a", "b"), "config/bad.yaml": "a: b: c", ".gitattributes": "config export-ignore"})
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	linked := os.Symlink("config/crd", "linked") == nil
	run(t, "git", "init")
	run(t, "git", "add", ".")
	run(t, "git", "-c", "user.name=kreg", "-c", "user.email=kreg@example.com", "commit", "-m", "first")
	run(t, "git", "tag", "v1.0")
	write(t, map[string]string{"config/crd/w.yaml": widgetCRD("a")})
	before := run(t, "git", "status", "--porcelain")

	t.Chdir("config")
	for _, old := range []string{"v1.0:config/crd", "HEAD:config/crd/", "git:v1.0:config/crd/w.yaml", "v1.0:./crd"} {
		same(t, check(t, Options{}, old, "crd"), fieldGone)
	}
	if linked {
		same(t, check(t, Options{}, "v1.0:linked", "crd"), fieldGone)
	}
	has(t, check(t, Options{}, "v1.0:crd", "crd"), "error: v1.0:crd: no such path at that revision")
	has(t, check(t, Options{}, "v1.0:config", "crd"), "error: v1.0:config/bad.yaml", "invalid YAML")
	has(t, check(t, Options{}, "git:--all:config", "crd"), `"--all" is not a git revision`)
	same(t, run(t, "git", "status", "--porcelain"), before)
}

func TestCharts(t *testing.T) {
	need(t, "helm")
	gadgets := func(fields ...string) string {
		return "{{ if .Values.gadgets }}\n" + crdOf("Gadget", "x.io", fields...) + "{{ end }}"
	}
	inDir(t, map[string]string{
		"old/Chart.yaml": chartYAML, "old/crds/w.yaml": widgetCRD("a"), "old/templates/crds/g.yaml": gadgets("a", "b"),
		"new/Chart.yaml": chartYAML, "new/crds/w.yaml": "---\n" + widgetCRD("a", "b"), "new/templates/crds/g.yaml": gadgets("a"),
		"new/crds/t.yaml": crdOf("Thing", "x.io", "a"),
		"values.yaml":     "gadgets: true",
		"bad/Chart.yaml":  chartYAML, "bad/templates/x.yaml": `{{ required "give a host" .Values.host }}`,
	})
	t.Setenv("HELM_CONFIG_HOME", t.TempDir())
	t.Setenv("HELM_CACHE_HOME", t.TempDir())
	run(t, "helm", "package", "old")
	const (
		missing = "warning: things.x.io: new in crds/, so it is missing after `helm upgrade` unless users apply it [helm-crds]\n"
		stale   = "warning: widgets.x.io: changed in crds/, so it is stale after `helm upgrade` unless users apply it [helm-crds]\n"
	)
	gadgetGone := strings.Replace(fieldGone, "widgets", "gadgets", 1)
	same(t, check(t, Options{}, "old", "new"), missing+stale)
	same(t, check(t, Options{HelmSet: []string{"gadgets=true"}}, "c-1.0.0.tgz", "new"), gadgetGone+missing+stale)
	same(t, check(t, Options{HelmValues: []string{"values.yaml"}}, "old", "new"), gadgetGone+missing+stale)
	has(t, check(t, Options{}, "old", "bad"), "error: rendering the chart bad", "give a host")

	url := serveDir(t, ".")
	run(t, "helm", "repo", "index", ".", "--url", url)
	run(t, "helm", "repo", "add", "local", url)
	same(t, check(t, Options{}, "helm:local/c@1.0.0", "new"), missing+stale)
	has(t, check(t, Options{}, "helm:local/c@2.0.0", "new"), "error: rendering the chart local/c@2.0.0")

	oci := "oci://" + strings.TrimPrefix(mockregistry.Start(t, mockregistry.Options{}).URL, "http://") + "/charts"
	run(t, "helm", "push", "--plain-http", "c-1.0.0.tgz", oci)
	same(t, check(t, Options{}, oci+"/c@1.0.0", "new"), missing+stale)

	t.Setenv("PATH", "")
	has(t, check(t, Options{}, "old", "new"), "helm, which is not on PATH")
}

func serveDir(t *testing.T, dir string) string {
	t.Helper()
	server := httptest.NewServer(http.FileServer(http.Dir(dir)))
	t.Cleanup(server.Close)
	return server.URL
}

func TestCluster(t *testing.T) {
	inDir(t, map[string]string{"old.yaml": widgetCRD("a", "b"), "new.yaml": widgetCRD("a")})
	server := kubetest.New(t, widgetCRD("a", "b"), crdOf("Unrelated", "y.io", "a"), widget)
	opts := Options{Cluster: kube.Options{Kubeconfig: server.Kubeconfig}}
	for _, live := range []string{"cluster", "cluster:", "cluster:kind-test"} {
		same(t, check(t, opts, live, "new.yaml"), fieldGone+objectLoses)
	}
	same(t, check(t, opts, "new.yaml", "cluster:"), "")
	has(t, check(t, opts, "cluster:other", "new.yaml"), "error: ", "other")
	opts.Objects = []string{"cluster:"}
	same(t, check(t, opts, "old.yaml", "new.yaml"), fieldGone+objectLoses)
	same(t, check(t, opts, "cluster:", "new.yaml"), fieldGone+objectLoses)
}

func TestAccept(t *testing.T) {
	inDir(t, map[string]string{
		"old.yaml": widgetCRD("a", "b", "c"),
		"new.yaml": widgetCRD("a"),
		"accept.yaml": `version: 1
accept:
- {crd: widgets.x.io, check: field-removed, version: v1, path: .spec.c, reason: never read}
- {crd: widgets.x.io, check: field-removed, version: v2, reason: another version}
- {crd: widgets.x.io, check: type, reason: another check}
- {crd: widgets.x.io, check: field-removed, new: "5", reason: another value}
`,
		"bad.yaml":   "accept:\n- {crd: a, check: b}\n- {crd: a, check: b, reason: c, pth: d}",
		"newer.yaml": "version: 2",
	})
	accept, err := ReadAccept("accept.yaml")
	if err != nil {
		t.Fatal(err)
	}
	has(t, check(t, Options{Accept: accept}, "old.yaml", "new.yaml"),
		"accept.yaml:4 accepts nothing", "accept.yaml:5 accepts nothing", "accept.yaml:6 accepts nothing",
		fieldGone+"accepted: widgets.x.io v1 spec.c: field removed: string -> (none) [field-removed] (never read)\n")

	for file, want := range map[string][]string{
		"bad.yaml":   {"bad.yaml:2: accept[0].reason: missing", "bad.yaml:3", "pth"},
		"newer.yaml": {"upgrade kreg"},
		"none.yaml":  {"none.yaml does not exist"},
	} {
		_, err := ReadAccept(file)
		has(t, fmt.Sprint(err), want...)
	}
}

func TestGitHubAnnotations(t *testing.T) {
	inDir(t, map[string]string{
		"old.yaml":    widgetCRD("a", "b", "c") + "---\n" + crdOf("Thing", "x.io", "a"),
		"new,er.yaml": widget + "---\n" + widgetCRD("a") + "              c: {type: string, pattern: \"%\\n::stop\"}\n",
	})
	result, err := Run(t.Context(), Options{Releases: []string{"old.yaml", "new,er.yaml"}})
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	result.WriteGitHub(&out, "")
	const title = "title=CRD upgrade from old.yaml to new%2Cer.yaml::"
	same(t, out.String(), "::error "+title+"breaking: things.x.io: CRD removed: Thing -> (none) [crd-removed]\n"+
		"::error file=new%2Cer.yaml,line=20,"+title+fieldGone+
		"::error file=new%2Cer.yaml,line=22,"+title+`breaking: widgets.x.io v1 spec.c: pattern added: (none) -> %25\n::stop [pattern]`+"\n")
}

// TestCorpus checks released operators, whose users did upgrade. KREG_CORPUS
// names a folder of bundles laid out as OPERATOR/VERSION.
func TestCorpus(t *testing.T) {
	series := map[string][]string{}
	for _, manifests := range corpus.Glob(t, "*/*/manifests") {
		bundle := filepath.Dir(manifests)
		series[filepath.Dir(bundle)] = append(series[filepath.Dir(bundle)], bundle)
	}
	var upgrades, downgradesCaught int
	for _, chain := range series {
		slices.SortFunc(chain, func(a, b string) int { return semver.Compare("v"+filepath.Base(a), "v"+filepath.Base(b)) })
		upgrades += len(chain) - 1
		// The last release follows itself, so that lone bundles are read too.
		if got := check(t, Options{}, append(chain, chain[len(chain)-1])...); strings.Contains(got, "breaking:") || strings.Contains(got, "error:") {
			t.Error(got)
		}
		if strings.Contains(check(t, Options{}, chain[len(chain)-1], chain[0]), "breaking:") {
			downgradesCaught++
		}
	}
	if upgrades == 0 || downgradesCaught == 0 {
		t.Errorf("%d upgrades, and %d downgrades found to break", upgrades, downgradesCaught)
	}
}
