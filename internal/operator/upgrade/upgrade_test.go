package upgrade

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kreg-dev/kreg/internal/kube"
	"github.com/kreg-dev/kreg/internal/operator/fakeoperator"
	"github.com/kreg-dev/kreg/internal/operator/upgrade/deploy"
	"github.com/kreg-dev/kreg/internal/operator/upgrade/outcome"
	"github.com/kreg-dev/kreg/internal/operator/upgrade/plan"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/kubetest"
	"github.com/kreg-dev/kreg/operator/bundle"
)

const (
	widgetCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {size: {type: integer}}}}}}}
`
	manager = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: manager}
spec: {selector: {matchLabels: {app: a}}, template: {spec: {containers: [{image: "op:1"}]}}}
`
	widget      = "{apiVersion: example.com/v1, kind: Widget, metadata: {name: w, namespace: upgrade-test}, spec: {size: 3}}"
	twoReleases = "samples: [widget.yaml]\nreleases: [{version: '1', manifests: 1.yaml}, {version: '2', manifests: 2.yaml}]\n"
)

// world is a cluster in which rollouts succeed at once, and a directory for a plan.
type world struct {
	*kubetest.Server
	t    *testing.T
	dir  string
	opts Options
	// onUpgrade plays the second release's operator.
	onUpgrade func() error
}

// newWorld has the releases 1.yaml and 2.yaml. The second has a new image, and
// the given pairs of old and new text replaced.
func newWorld(t *testing.T, oldnew ...string) *world {
	w := &world{Server: kubetest.New(t), t: t, dir: t.TempDir(), onUpgrade: func() error { return nil }}
	w.opts = Options{Log: expect.Silence(), Artifacts: t.TempDir(), Kube: kube.Options{Kubeconfig: w.Kubeconfig, Context: "kind-test", Interval: time.Millisecond}}
	w.write("1.yaml", widgetCRD+"---"+manager)
	w.write("2.yaml", strings.NewReplacer(append(oldnew, "op:1", "op:2")...).Replace(widgetCRD+"---"+manager))
	w.write("widget.yaml", widget)
	w.Admit = func(obj *unstructured.Unstructured) error {
		switch obj.GetKind() {
		case "CustomResourceDefinition":
			obj.Object["status"] = map[string]any{"conditions": []any{map[string]any{"type": "Established", "status": "True"}}}
		case "Deployment":
			obj.Object["status"] = map[string]any{"replicas": int64(1), "updatedReplicas": int64(1), "availableReplicas": int64(1)}
			if strings.Contains(asJSON(obj), "op:2") {
				return w.onUpgrade()
			}
		}
		return nil
	}
	return w
}

func (w *world) write(name, content string) {
	expect.Files(w.t, w.dir, map[string]string{name: content})
}

func (w *world) run(ctx context.Context, text string) []outcome.Path {
	w.t.Helper()
	if !strings.Contains(text, "settle:") {
		text += "\nsettle: 0s"
	}
	w.write("plan.yaml", text)
	var err error
	if w.opts.Plan, err = plan.Read(filepath.Join(w.dir, "plan.yaml"), os.LookupEnv); err != nil {
		w.t.Fatal(err)
	}
	result, err := Run(ctx, w.opts)
	if err != nil {
		w.t.Fatal(err)
	}
	return result.Paths
}

func (w *world) left() string { return fmt.Sprint(kube.RefsOf(w.Objects())) }

// verdict is "passed", "skipped", or the step that failed and its error.
func verdict(path outcome.Path) string {
	if failure := path.Failure(); failure != nil {
		return path.Title(*failure) + ": " + failure.Error
	}
	return string(path.Status)
}

func wantVerdict(t *testing.T, path outcome.Path, prefix string, parts ...string) {
	t.Helper()
	got := verdict(path)
	for _, part := range append(parts, "") {
		if !strings.HasPrefix(got, prefix) || !strings.Contains(got, part) {
			t.Fatalf("got %q, want %q with %q", got, prefix, parts)
		}
	}
}

func TestAPathTakesItsStepsInOrderAndLeavesOnlyTheSetUp(t *testing.T) {
	w := newWorld(t)
	w.Put("{apiVersion: v1, kind: ConfigMap, metadata: {name: theirs, namespace: default}}")
	w.write("setup.yaml", "{apiVersion: v1, kind: Secret, metadata: {name: login, namespace: default}}")
	w.write("more.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: theirs, namespace: default}, data: {a: b}}")
	path := w.run(t.Context(), `
setup: [{name: login, manifests: setup.yaml}]
samples: [widget.yaml]
checks: [{name: image, object: deployment/manager, field: "spec.template.spec.containers[0].image", equals: "op:${version}"}]
releases:
  - {version: "1", manifests: 1.yaml}
  - name: dev; echo
    version: "2"
    manifests: 2.yaml
    samples: [more.yaml]
    before: echo "$KREG_UPGRADE_RELEASE $KREG_UPGRADE_FROM_VERSION $KREG_UPGRADE_VERSION" > seen
    after: grep -o 'namespace. upgrade-test' "$KUBECONFIG" >> seen
    checks: [{name: polled, run: "test -e once || { touch once; false; }"}]
`)[0]
	wantVerdict(t, path, "passed")
	var steps []string
	for _, step := range path.Steps {
		steps = append(steps, fmt.Sprint(step.Hop, step.Name))
	}
	seen, _ := os.ReadFile(filepath.Join(w.dir, "seen"))
	got := []string{strings.Join(steps, " "), string(seen), w.left()}
	want := []string{
		"0cluster 0setup 0install 0ready 0samples 0checks 0steady 1before 1crd-check 1upgrade 1ready 1intact 1after 1samples 1checks 1checks 1steady 1delete-samples 1uninstall 1clean-up",
		"dev; echo 1 2\nnamespace: upgrade-test\n",
		"[ConfigMap default/theirs Secret default/login]",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestABreakingCRDStopsBeforeTheUpgradeUnlessAccepted(t *testing.T) {
	w := newWorld(t, "size: {type: integer}", "colour: {type: string}")
	w.onUpgrade = func() error { return errors.New("the upgrade went ahead") }
	path := w.run(t.Context(), twoReleases)[0]
	wantVerdict(t, path, "2: crd-check", "spec.size", "upgrade-test/w")
	if objects, err := os.ReadFile(filepath.Join(path.Artifacts, "objects.yaml")); !strings.Contains(string(objects), "kind: Widget") {
		t.Errorf("the saved objects are %q, %v", objects, err)
	}
	w.write("accept.yaml", "{version: 1, accept: [{crd: widgets.example.com, check: field-removed, reason: unused}]}")
	wantVerdict(t, w.run(t.Context(), strings.Replace(twoReleases, "samples: [widget.yaml]", "accept: accept.yaml", 1))[0], "2: upgrade", "went ahead")
}

func TestAChangedSelectorIsNamed(t *testing.T) {
	w := newWorld(t, "app: a", "app: b")
	w.onUpgrade = func() error { return errors.New("field is immutable") }
	wantVerdict(t, w.run(t.Context(), twoReleases)[0], "2: upgrade", "the selector of Deployment upgrade-test/manager changed from app=a to app=b")
}

func TestChecksThatCannotPass(t *testing.T) {
	for check, want := range map[string]string{
		"notRestarted: Deployment/manager":   `was restarted: spec.template.spec.containers[0].image was "op:1" and is now "op:2"`,
		"object: Wodget/w, condition: Ready": "no CRD or common built-in kind is called Wodget",
		"run: echo why; no-such-program":     "exit status 127\n  | why",
	} {
		path := newWorld(t).run(t.Context(), strings.Replace(twoReleases, "2.yaml", "2.yaml, checks: [{name: c, "+check+"}]", 1))[0]
		wantVerdict(t, path, "2: checks: c", want)
	}
}

func TestConditionsAndFields(t *testing.T) {
	obj := kubetest.Parse(t, `{apiVersion: v1, kind: K, metadata: {generation: 2}, status: {n: 0, conditions: [
  {type: Ready, status: "True"}, {type: Old, status: "True", observedGeneration: 1}, {type: Degraded, status: "False", reason: Fine}]}}`)[0]
	field := func(path string, equals *string) string {
		return fieldProblem(obj, plan.Check{Field: path, Equals: equals}, func(s string) string { return s })
	}
	for _, tc := range [][2]string{
		{conditionProblem(obj, "Ready") + conditionProblem(obj, "Degraded=false") + field(".metadata.generation", new("2")), ""},
		{field(`status.conditions[?(@.type=="Degraded")].reason`, new("Fine")), ""},
		{conditionProblem(obj, "Degraded"), "has the condition Degraded=False (Fine)"},
		{conditionProblem(obj, "Old"), "is at generation 2, and its condition Old is of generation 1"},
		{conditionProblem(obj, "Other"), "has no condition Other"},
		{field("metadata.generation", new("1")), `has metadata.generation "2", not "1"`},
		{field("status.phase", nil), "has no status.phase"},
	} {
		if tc[0] != tc[1] {
			t.Errorf("got %q, want %q", tc[0], tc[1])
		}
	}
}

// oneBundle is a store in which every name is the same bundle.
type oneBundle struct {
	deploy.Store
	bundle *bundle.Bundle
}

func (s oneBundle) Bundle(context.Context, string) (*bundle.Bundle, error) { return s.bundle, nil }

func TestTheWarningsOfAConversionAreNotes(t *testing.T) {
	w := newWorld(t)
	operator := expect.Must(fakeoperator.New(fakeoperator.Options{Name: "op", Versions: []string{"0.1.0"}, DependsOn: []string{"other"}, Webhooks: []string{"validating"}}))
	w.opts.Store = oneBundle{bundle: expect.Must(operator.Bundles("op"))[0]}
	path := w.run(t.Context(), "releases: [{name: a, bundle: example.com/b:1}, {name: b, bundle: example.com/b:1}]")[0]
	wantVerdict(t, path, "passed")
	for _, step := range path.Steps {
		if (step.Name == outcome.Install || step.Name == outcome.CRDCheck) && (len(step.Notes) != 1 || !strings.Contains(step.Notes[0], "other")) {
			t.Errorf("%s has the notes %q, want one on the dependency", step.Name, step.Notes)
		}
	}
}
