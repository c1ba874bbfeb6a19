package deploy

import (
	"context"
	"fmt"
	"io"
	stdlog "log"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/kube"
	"github.com/kreg-dev/kreg/internal/operator/upgrade/plan"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/kubetest"
)

// newFetcher returns a fetcher for a plan beside files, whose helm has a home of its own.
func newFetcher(t *testing.T, files map[string]string) Fetcher {
	for _, name := range []string{"HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME", "DOCKER_CONFIG"} {
		t.Setenv(name, t.TempDir())
	}
	dir := expect.Files(t, t.TempDir(), files)
	return Fetcher{Plan: &plan.Plan{Dir: dir, Namespace: "ns"}, Dir: t.TempDir()}
}

func (f Fetcher) exec(t *testing.T, program string, args ...string) {
	t.Helper()
	cmd := exec.Command(program, args...)
	cmd.Dir = f.Plan.Dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
}

// tag makes the plan's directory a git repository with those tags.
func (f Fetcher) tag(t *testing.T, tags ...string) {
	t.Helper()
	expect.Programs(t, "git")
	t.Setenv("GIT_CONFIG_GLOBAL", filepath.Join(t.TempDir(), "gitconfig"))
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	f.exec(t, "git", "init")
	f.exec(t, "git", "-c", "user.name=t", "-c", "user.email=t@example.com", "commit", "--allow-empty", "--message=t")
	for _, tag := range tags {
		f.exec(t, "git", "tag", tag)
	}
}

// outcome returns a source's version and images, or its error.
func (f Fetcher) outcome(t *testing.T, s plan.Source) (string, *Rendered) {
	r, err := f.Fetch(t.Context(), s)
	if err != nil {
		return err.Error(), nil
	}
	server := kubetest.New(t)
	rendered, err := r.Render(t.Context(), &Target{Kube: server.Client(kube.Options{}), Kubeconfig: server.Kubeconfig, Namespace: "ns", Log: expect.Silence()})
	if err != nil {
		return err.Error(), nil
	}
	return fmt.Sprint(r.Version, imagesOf(rendered.Objects)), rendered
}

func deployment(containers string) string {
	return "{apiVersion: apps/v1, kind: Deployment, metadata: {name: d}, spec: {template: {spec: {containers: [" + containers + "]}}}}"
}

func chartFiles() map[string]string {
	crd := "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %s}}"
	return map[string]string{
		"chart/Chart.yaml":         "{apiVersion: v2, name: op, version: 9.0.0}",
		"chart/values.yaml":        "{image: {repository: op, tag: old}, note: none}",
		"chart/crds/a.yaml":        fmt.Sprintf(crd, "a"),
		"chart/templates/b.yaml":   fmt.Sprintf(crd, "b"),
		"chart/templates/d.yaml":   deployment(`{image: "{{ .Values.image.repository }}:{{ .Values.image.tag }}"}, {image: {{ toJson .Values.note }} }`),
		"values, with a comma.yml": "note: from-file",
	}
}

func TestChartValuesAndImage(t *testing.T) {
	expect.Programs(t, "helm")
	f := newFetcher(t, chartFiles())
	for want, s := range map[string]plan.Source{
		"9.0.0[from-file op:old]":            {Helm: &plan.Helm{Chart: "chart", Values: []string{"values, with a comma.yml"}}},
		`9.0.0[op:old {a,b=\9.0.0}]`:         {Helm: &plan.Helm{Chart: "chart", Set: map[string]string{"note": `{a,b=\${version}}`}}},
		"9.0.0[localhost:5001/op:1.10 none]": {Helm: &plan.Helm{Chart: "chart"}, Image: &plan.Image{Name: "localhost:5001/op:1.10"}},
		"the chart ignored the image op:dev": {Helm: &plan.Helm{Chart: "chart"}, Image: &plan.Image{Name: "op:dev", Key: "manager.image"}},
	} {
		got, rendered := f.outcome(t, s)
		if !strings.HasPrefix(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
		if rendered != nil && (len(rendered.CRDs) != 2 || fmt.Sprint(kube.RefsOf(rendered.InstallOnly)) != "[CustomResourceDefinition a]") {
			t.Errorf("%d CRDs, of which crds/ has %v", len(rendered.CRDs), kube.RefsOf(rendered.InstallOnly))
		}
	}
}

func TestChartSelectors(t *testing.T) {
	expect.Programs(t, "helm")
	f := newFetcher(t, chartFiles())
	repo := httptest.NewServer(http.FileServer(http.Dir(filepath.Join(f.Plan.Dir, "repo"))))
	defer repo.Close()
	oci := httptest.NewServer(registry.New(registry.Logger(stdlog.New(io.Discard, "", 0))))
	defer oci.Close()
	ociURL := "oci://" + oci.Listener.Addr().String() + "/charts"
	for _, version := range []string{"1.9.2", "1.10.0", "2.0.0-rc.1"} {
		f.exec(t, "helm", "package", "chart", "--version", version, "--destination", "repo")
		f.exec(t, "helm", "push", "repo/op-"+version+".tgz", ociURL, "--plain-http")
	}
	f.exec(t, "helm", "repo", "index", "repo")
	for _, h := range []plan.Helm{{Chart: "op", Repo: repo.URL}, {Chart: ociURL + "/op"}, {Chart: "repo/op-${version}.tgz"}} {
		if got, _ := f.outcome(t, plan.Source{Version: "previous-minor", Helm: &h}); got != "1.9.2[none op:old]" {
			t.Errorf("%+v: got %q", h, got)
		}
	}
}

func TestManifestsByGitTagAndURL(t *testing.T) {
	f := newFetcher(t, map[string]string{"v1.1.0/install.yaml": deployment("{image: 'op:1.1.0'}")})
	server := httptest.NewServer(http.FileServer(http.Dir(f.Plan.Dir)))
	defer server.Close()
	f.tag(t, "v1.0.0", "v1.1.0")
	url := []string{server.URL + "/v${version}/install.yaml"}
	for want, s := range map[string]plan.Source{
		"1.1.0[op:1.1.0]": {Version: "latest", VersionsFrom: ".", Manifests: url},
		"v1.0.0/install.yaml answered 404 Not Found": {Version: "previous-minor", VersionsFrom: ".", Manifests: url},
		"no file matches it":                         {Version: "latest", Manifests: []string{"releases/${version}.yaml"}},
		"name a git repository under versionsFrom":   {Version: "latest", Manifests: url},
	} {
		if got, _ := f.outcome(t, s); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestARefusedDownloadSaysWhy(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set(api.ReasonHeader, `"kreg: it is not stored, and kreg is offline"`)
		w.WriteHeader(http.StatusForbidden)
	}))
	defer server.Close()
	got, _ := newFetcher(t, nil).outcome(t, plan.Source{Manifests: []string{server.URL + "/install.yaml"}})
	expect.Contains(t, got, "install.yaml answered 403 Forbidden: it is not stored, and kreg is offline")
}

func TestImageOverrideInManifests(t *testing.T) {
	f := newFetcher(t, map[string]string{
		"manager.yaml": deployment("{name: proxy, image: 'proxy:1'}, {name: manager, image: 'op:1'}, {name: helper, image: 'docker.io/library/op:2'}"),
		"unclear.yaml": deployment("{name: a, image: a}, {name: b, image: b}"),
	})
	for _, tc := range []struct{ file, replaces, want string }{
		{"manager.yaml", "", "[dev proxy:1]"},
		{"unclear.yaml", "b", "[a dev]"},
		{"unclear.yaml", "", "set image.replaces to one of a, b"},
		{"unclear.yaml", "c", "no container runs c"},
	} {
		if got, _ := f.outcome(t, plan.Source{Manifests: []string{tc.file}, Image: &plan.Image{Name: "dev", Replaces: tc.replaces}}); !strings.Contains(got, tc.want) {
			t.Errorf("%+v: got %q", tc, got)
		}
	}
}

func TestKustomize(t *testing.T) {
	expect.Programs(t, "kustomize")
	f := newFetcher(t, map[string]string{"k/d.yaml": deployment("{image: op}"), "k/kustomization.yaml": "{resources: [d.yaml], images: [{name: op, newTag: built}]}"})
	if got, _ := f.outcome(t, plan.Source{Kustomize: "k"}); got != "[op:built]" {
		t.Errorf("got %q", got)
	}
}

func TestMissingProgram(t *testing.T) {
	f := newFetcher(t, chartFiles())
	t.Setenv("PATH", t.TempDir())
	if _, err := f.Fetch(context.Background(), plan.Source{Helm: &plan.Helm{Chart: "chart"}}); !strings.Contains(fmt.Sprint(err), "helm, which is not on PATH") {
		t.Errorf("got %v", err)
	}
}

func TestImageKeysFollowTheChartsValues(t *testing.T) {
	for values, want := range map[string]plan.Image{
		"controllerManager: {container: {image: {repository: op}}}": {RepositoryKey: "controllerManager.container.image.repository", TagKey: "controllerManager.container.image.tag"},
		"image: {registry: quay.io, repository: op}":                {RegistryKey: "image.registry", RepositoryKey: "image.repository", TagKey: "image.tag"},
		"{image: {pullPolicy: Always}, manager: {image: 'op:1'}}":   {Key: "manager.image"},
		"": {},
	} {
		expect.Equal(t, values, imageKeys([]byte(values)), want)
	}
}
