package plan

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kreg-dev/kreg/internal/testing/expect"
)

func inDirWith(t *testing.T, files ...string) {
	t.Chdir(t.TempDir())
	for _, file := range files {
		expect.Files(t, ".", map[string]string{file: ""})
	}
}

func read(t *testing.T, text string) (*Plan, error) {
	t.Helper()
	expect.Files(t, ".", map[string]string{DefaultFile: text})
	return Read(DefaultFile, func(name string) (string, bool) { return "example.com/op:dev", name == "IMG" })
}

const threeReleases = `
setup:
  - {name: cert-manager, helm: "oci://example.com/cert-manager"}
  - {name: login, run: "echo ${UNSET}"}
releases:
  - {version: 1.10, helm: "oci://example.com/op"}
  - name: dev
    helm: ./chart
    image: ${IMG}
    before: echo ${IMG}
  - {version: latest, bundle: "example.com/op-bundle:v${version}"}
`

func TestReadFillsDefaultsAndVariables(t *testing.T) {
	inDirWith(t, "chart/Chart.yaml")
	p, err := read(t, "\ufeff"+strings.ReplaceAll(threeReleases, "\n", "\r\n"))
	if err != nil {
		t.Fatal(err)
	}
	dev := p.Release("dev")
	got := []string{fmt.Sprint(p.Paths), p.Setup[0].Namespace, p.Setup[1].Namespace, dev.Image.Name, dev.Before[0], p.Release("latest").Bundle.Source, p.Settle.String()}
	want := []string{"[[1.10 dev] [latest dev]]", "cert-manager", "upgrade-test", "example.com/op:dev", "echo ${IMG}", "example.com/op-bundle:v${version}", "15s"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestChoose(t *testing.T) {
	inDirWith(t, "chart/Chart.yaml")
	for _, tc := range []struct{ from, to, want string }{
		{"latest", "", "[[latest dev]]"},
		{"", "latest", "[[1.10 latest] [dev latest]]"},
		{"", "1.10", "no release before 1.10"},
		{"1.1", "", `no release "1.1"; it has: 1.10, dev, latest`},
	} {
		p, err := read(t, threeReleases)
		if err != nil {
			t.Fatal(err)
		}
		err = p.Choose(strings.Fields(tc.from), tc.to)
		if got := fmt.Sprint(p.Paths, err); !strings.Contains(got, tc.want) {
			t.Errorf("from %q to %q: got %s, want %s", tc.from, tc.to, got, tc.want)
		}
	}
}

func TestReadReportsEveryProblemWithItsLine(t *testing.T) {
	inDirWith(t, "a.yaml", "chart/Chart.yaml")
	lines := [][2]string{
		{"namespace: Widgets", "lower-case"},
		{"samples: [gone.yaml]", "gone.yaml does not exist"},
		{"settle: -1s", "must not be negative"},
		{"cheks: []", "checks"},
		{"paths: [[a, z]]", `no release "z"`},
		{"setup: [{name: s, run: x, manifests: a.yaml}]", "either run or manifests"},
		{"releases:"},
		{"- {name: a, manifests: a.yaml, helm: chart}", "exactly one of"},
		{"- {name: a, manifests: a.yaml}", "of its own"},
		{"- {version: latest, helm: chart}", "nothing to choose from"},
		{"- {version: previus-minor, helm: repo/chart}", "neither a version nor a selector"},
		{"- {version: previous, helm: repo/chart}", "the selectors are latest"},
		{"- {name: h, helm: {chart: chart, set: {a: [b]}}}", "a file under values"},
		{"- {name: b, kustomize: 'v${version}'}", "there is no version"},
		{"- {name: c, bundle: ./gone}", "gone does not exist"},
		{"- {name: d, bundle: {source: example.com/b, certs: vault}}", "choose from"},
		{"- {name: e, olm: example.com/c, image: op}", "OLM runs the image"},
		{"- {name: f, helm: chart, image: '${UNSET}'}", "UNSET is not set"},
		{"- {name: g, manifests: a.yaml, image: {name: op, tagKey: t}}", "use replaces"},
		{"checks:"},
		{"- {name: a, condition: Ready}", "KIND/NAME"},
		{"- {name: b, object: A/b, field: 'status[' }", "not a JSONPath"},
		{"- {name: c, object: A/b, condition: Ready, equals: x}", "only with field"},
		{"- {name: c, run: x}", "of its own"},
		{"- {name: d}", "exactly one of"},
	}
	var text string
	for _, line := range lines {
		text += line[0] + "\n"
	}
	_, err := read(t, text)
	if strings.Contains(fmt.Sprint(err), "not an image name") {
		t.Errorf("an unset variable is reported twice:\n%v", err)
	}
	for i, line := range lines {
		_, rest, _ := strings.Cut(fmt.Sprint(err), fmt.Sprintf("%s:%d:", DefaultFile, i+1))
		if problem, _, _ := strings.Cut(rest, "\n"); !strings.Contains(problem, line[1]) || line[1] == "" && problem != "" {
			t.Errorf("%s\n\tgot %q, want %q", line[0], problem, line[1])
		}
	}
}

func TestReadRefusesEmptyAndNewerPlans(t *testing.T) {
	inDirWith(t)
	for text, want := range map[string]string{"": "at least two", "version: 2\nnovelty: 1": "upgrade kreg"} {
		if _, err := read(t, text); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestSimpleTellsMethodsApart(t *testing.T) {
	inDirWith(t, "chart/Chart.yaml", "k/kustomization.yaml", "b/1.0.0/metadata/annotations.yaml", "me@home.yaml", "op-1.0.0.tgz")
	for from, want := range map[string]string{
		"chart":                              "helm chart ",
		"op-1.0.0.tgz":                       "helm op-1.0.0.tgz ",
		"oci://example.com/op@latest":        "helm oci://example.com/op latest",
		"helm:repo/op@1.2.3":                 "helm repo/op 1.2.3",
		"k":                                  "kustomize k ",
		"b/${version}@previous-minor":        "bundle b/${version} previous-minor",
		"example.com/b:v1":                   "bundle example.com/b:v1 ",
		"example.com/b@sha256:abc":           "bundle example.com/b@sha256:abc ",
		"olm:example.com/catalog:latest@1.x": "olm example.com/catalog:latest 1.x",
		"me@home.yaml":                       "manifests me@home.yaml ",
		"https://example.com/install.yaml":   "manifests https://example.com/install.yaml ",
		"my/op@1.0.0":                        "--from: my/op does not exist\nfor a chart in a Helm repository, write helm:my/op@1.0.0",
		"typo":                               "--from: typo does not exist",
	} {
		p, err := Simple{From: []string{from}, To: "chart"}.Plan(t.Context())
		method, location := p.Releases[0].Method()
		got := method + " " + location + " " + p.Releases[0].Version
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", from, got, want)
		}
	}
}
