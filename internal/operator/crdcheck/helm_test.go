package crdcheck

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/mockregistry"
)

func TestCharts(t *testing.T) {
	expect.Programs(t, "helm")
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
	expect.Equal(t, "the output", check(t, Options{}, "old", "new"), missing+stale)
	expect.Equal(t, "the output", check(t, Options{HelmSet: []string{"gadgets=true"}}, "c-1.0.0.tgz", "new"), gadgetGone+missing+stale)
	expect.Equal(t, "the output", check(t, Options{HelmValues: []string{"values.yaml"}}, "old", "new"), gadgetGone+missing+stale)
	expect.Contains(t, check(t, Options{}, "old", "bad"), "error: rendering the chart bad", "give a host")

	url := serveDir(t, ".")
	run(t, "helm", "repo", "index", ".", "--url", url)
	run(t, "helm", "repo", "add", "local", url)
	expect.Equal(t, "the output", check(t, Options{}, "helm:local/c@1.0.0", "new"), missing+stale)
	expect.Contains(t, check(t, Options{}, "helm:local/c@2.0.0", "new"), "error: rendering the chart local/c@2.0.0")

	oci := "oci://" + strings.TrimPrefix(mockregistry.Start(t, mockregistry.Options{}).URL, "http://") + "/charts"
	run(t, "helm", "push", "--plain-http", "c-1.0.0.tgz", oci)
	expect.Equal(t, "the output", check(t, Options{}, oci+"/c@1.0.0", "new"), missing+stale)

	t.Setenv("PATH", "")
	expect.Contains(t, check(t, Options{}, "old", "new"), "helm, which is not on PATH")
}

func serveDir(t *testing.T, dir string) string {
	t.Helper()
	server := httptest.NewServer(http.FileServer(http.Dir(dir)))
	t.Cleanup(server.Close)
	return server.URL
}
