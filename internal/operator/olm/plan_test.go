package olm_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kreg-dev/kreg/internal/kube/kubeyaml"
	"github.com/kreg-dev/kreg/internal/operator/olm"
	"github.com/kreg-dev/kreg/internal/testing/olmtest"
	"github.com/kreg-dev/kreg/operator/catalog"
)

const content = `
{schema: olm.package, name: demo, defaultChannel: stable}
---
{schema: olm.channel, package: demo, name: stable, entries: [{name: demo.v1}, {name: demo.v2, replaces: demo.v1}, {name: demo.v3, replaces: demo.v2, skipRange: "<0.5.0"}]}
---
{schema: olm.channel, package: demo, name: old, entries: [{name: demo.v0}]}
---
schema: olm.bundle
package: demo
name: demo.v0
image: example.com/bundle:0
properties:
- {type: olm.package, value: {packageName: demo, version: 0.9.0}}
# A CSV that supports SingleNamespace alone.
- {type: olm.bundle.object, value: {data: eyJraW5kIjoiQ2x1c3RlclNlcnZpY2VWZXJzaW9uIiwic3BlYyI6eyJpbnN0YWxsTW9kZXMiOlt7InR5cGUiOiJTaW5nbGVOYW1lc3BhY2UiLCJzdXBwb3J0ZWQiOnRydWV9XX19}}
---
schema: olm.bundle
package: demo
name: demo.v1
image: example.com/bundle:1
properties:
- {type: olm.package, value: {packageName: demo, version: 1.0.0}}
- {type: olm.csv.metadata, value: {installModes: [{type: OwnNamespace, supported: true}, {type: AllNamespaces, supported: false}]}}
---
{schema: olm.bundle, package: demo, name: demo.v2, image: "example.com/bundle:2", properties: [{type: olm.package, value: {packageName: demo, version: 2.0.0}}]}
---
schema: olm.bundle
package: demo
name: demo.v3
image: example.com/bundle:3
properties:
- {type: olm.package, value: {packageName: demo, version: 3.0.0}}
- {type: olm.csv.metadata, value: {installModes: [{type: OwnNamespace, supported: true}, {type: AllNamespaces, supported: true}]}}
`

// complete gives a request the catalog above, unless it has its own.
func complete(t *testing.T, r olm.Request) olm.Request {
	t.Helper()
	if r.Image == "" {
		r.Image = "localhost:5001/my_catalog:dev@sha256:1"
	}
	if r.Content == nil {
		r.Content = parse(t, content)
	}
	return r
}

func parse(t *testing.T, text string) *catalog.Catalog {
	t.Helper()
	c, err := catalog.Read(strings.NewReader(text), "catalog.yaml", nil)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func plan(t *testing.T, r olm.Request) olm.Plan {
	t.Helper()
	p, err := olm.NewPlan(complete(t, r))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func yamlOf(t *testing.T, p olm.Plan) string {
	t.Helper()
	var out bytes.Buffer
	if err := kubeyaml.Write(&out, p.Objects()); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestContentOnlySourceHasNoCacheDir(t *testing.T) {
	want := `---
apiVersion: operators.coreos.com/v1alpha1
kind: CatalogSource
metadata:
  labels:
    app.kubernetes.io/managed-by: kreg
  name: my-catalog
  namespace: olm
spec:
  displayName: my-catalog
  grpcPodConfig:
    extractContent:
      catalogDir: /configs
  image: localhost:5001/my_catalog:dev@sha256:1
  sourceType: grpc
`
	if diff := cmp.Diff(want, yamlOf(t, plan(t, olm.Request{}))); diff != "" {
		t.Error(diff)
	}
}

func TestObjects(t *testing.T) {
	for name, tt := range map[string]struct {
		request   olm.Request
		has, lack string
	}{
		"self-serving":   {olm.Request{SelfServing: true}, "sourceType: grpc", "grpcPodConfig"},
		"head":           {olm.Request{Options: olm.Options{Package: "demo"}}, "channel: stable\n  installPlanApproval: Automatic", "targetNamespaces"},
		"held":           {olm.Request{Options: olm.Options{Package: "demo", Version: "v2.0.0"}}, "startingCSV: demo.v2", "Automatic"},
		"own namespace":  {olm.Request{Options: olm.Options{Package: "demo", Version: "1.0.0", Namespace: "a"}}, "targetNamespaces:\n  - a\n", "namespace: olm"},
		"other channel":  {olm.Request{Options: olm.Options{Package: "demo", Version: "0.9.0", TargetNamespaces: []string{"b"}}}, "channel: old", "stable"},
		"numeric images": {olm.Request{Image: "example.com/4.x@sha256:1"}, "name: catalog-4-x", "Subscription"},
	} {
		t.Run(name, func(t *testing.T) {
			p := plan(t, tt.request)
			if got := yamlOf(t, p); !strings.Contains(got, tt.has) || strings.Contains(got, tt.lack) {
				t.Errorf("want %q and no %q in:\n%s", tt.has, tt.lack, got)
			}
			if findings := olmtest.Check(t, p.Objects()); findings != nil {
				t.Error(findings)
			}
		})
	}
}

func TestCRDCheckCatchesAMisspeltField(t *testing.T) {
	objects, err := kubeyaml.Parse([]byte(strings.Replace(yamlOf(t, plan(t, olm.Request{})), "catalogDir", "catalogsDir", 1)), "objects")
	if err != nil {
		t.Fatal(err)
	}
	if olmtest.Check(t, kubeyaml.Unstructured(objects)) == nil {
		t.Error("the CRDs accepted catalogsDir")
	}
}

func TestPlanRefusals(t *testing.T) {
	for want, request := range map[string]olm.Request{
		`no package "dmeo"; it has: demo`:            {Options: olm.Options{Package: "dmeo"}},
		`no channel "fast"; it has: old, stable`:     {Options: olm.Options{Package: "demo", Channel: "fast"}},
		`it has: 1.0.0, 2.0.0, 3.0.0`:                {Options: olm.Options{Package: "demo", Channel: "stable", Version: "0.9.0"}},
		`supports only SingleNamespace`:              {Options: olm.Options{Package: "demo", Channel: "old"}},
		`demo.v3 cannot watch b from the namespace`:  {Options: olm.Options{Package: "demo", TargetNamespaces: []string{"b"}}},
		`"My.Catalog" cannot name a catalog`:         {Options: olm.Options{Name: "My.Catalog"}},
		`"a b" cannot name a namespace: use up to 6`: {Options: olm.Options{Namespace: "a b"}},
	} {
		if _, err := olm.NewPlan(complete(t, request)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
