package olm_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/opencontainers/go-digest"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kreg-dev/kreg/internal/kube"
	"github.com/kreg-dev/kreg/internal/operator/olm"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/olmtest"
)

// clusterV1 has a fake OLM v1.
type clusterV1 struct {
	*olmtest.V1
	cluster *cluster
	// refused is the image that kreg has refused, and unwired the answer about OLM's pods.
	refused, unwired string
	// content is the catalog's, and unreachable keeps OLM from pulling it.
	content     string
	unreachable bool
}

func newClusterV1(t *testing.T, release olmtest.ReleaseV1, objects ...string) *clusterV1 {
	t.Parallel()
	v1 := olmtest.NewV1(t, release, objects...)
	return &clusterV1{V1: v1, cluster: &cluster{Server: v1.Server, t: t}, content: content}
}

func (c *clusterV1) installer() olm.Installer {
	refused := func(_ context.Context, image string) string {
		if image == c.refused {
			return "it is offline"
		}
		return ""
	}
	return olm.Installer{
		Kube:    c.Client(kube.Options{Refused: refused}),
		Log:     expect.Silence(),
		Unwired: func(context.Context, *kube.Client, []kube.Ref) string { return c.unwired },
	}
}

func (c *clusterV1) plan(options olm.Options) olm.Plan {
	t := c.cluster.t
	r := olm.Request{Image: "quay.io/org/catalog@" + digest.FromString(c.content).String(), Content: parse(t, c.content), Options: options}
	if !c.unreachable {
		c.Catalogs[r.Image] = r.Content
	}
	return plan(t, r)
}

func (c *clusterV1) apply(options olm.Options) (olm.Result, error) {
	ctx, cancel := context.WithTimeout(c.cluster.t.Context(), 2*time.Minute)
	defer cancel()
	return c.installer().Apply(ctx, c.plan(options))
}

// subscribe takes demo to a version, or with "" to the head.
func (c *clusterV1) subscribe(version string) error {
	_, err := c.apply(olm.Options{Package: "demo", Version: version})
	return err
}

func (c *clusterV1) extension(path ...string) string {
	return c.cluster.field("ClusterExtension", "demo", path...)
}

func (c *clusterV1) installs() string {
	return strings.ReplaceAll(strings.Join(c.Installs(), " "), "example.com/bundle", "")
}

// gated can install demo.v1, which supports only OwnNamespace.
func gated() olmtest.ReleaseV1 { return olmtest.ReleaseV1{WatchGate: true} }

func expectGaveUp(t *testing.T, err error, parts ...string) {
	t.Helper()
	expect.Error(t, err, parts...)
	if failure, ok := errors.AsType[*kube.WaitError](err); !ok || !failure.State.Permanent {
		t.Errorf("the wait did not end early: %v", err)
	}
}

func TestV1InstallsBesideACatalogThatIsDown(t *testing.T) {
	for name, release := range map[string]olmtest.ReleaseV1{"1.5": {}, "1.11": {OwnRights: true}} {
		t.Run(name, func(t *testing.T) {
			c := newClusterV1(t, release, "{apiVersion: olm.operatorframework.io/v1, kind: ClusterCatalog, metadata: {name: operatorhubio}}")
			for range 2 {
				result, err := c.apply(olm.Options{Package: "demo"})
				expect.OK(t, err)
				got := fmt.Sprint(result.API, " ", result.Catalog(), " ", result.CSV, result.Deployments, result.CRDs)
				expect.Equal(t, "the result", got, "v1 ClusterCatalog catalog demo.v3[Deployment demo/demo] [widgets.demo]")
			}
			expect.Equal(t, "the generation", c.extension("metadata", "generation"), "1")
			expect.Equal(t, "the version", c.extension("spec", "source", "catalog", "version"), "<nil>")
			granted := c.cluster.field("ClusterRoleBinding", "kreg-installer-demo", "kind") != "absent"
			expect.Equal(t, "whether rights were granted", granted, !release.OwnRights)
		})
	}
}

func TestV1UpgradesOneEdgeAtATime(t *testing.T) {
	c := newClusterV1(t, gated())
	expect.OK(t, c.subscribe("1.0.0"))
	expect.OK(t, c.subscribe("3.0.0"))
	expect.Equal(t, "the installs", c.installs(), ":1 :2 :3")
	expect.Equal(t, "the version", c.extension("spec", "source", "catalog", "version"), "3.0.0")

	expect.OK(t, c.subscribe(""))
	expect.Equal(t, "the version", c.extension("spec", "source", "catalog", "version"), "<nil>")
	expect.Error(t, c.subscribe("2.0.0"), "has no upgrade from it to demo.v2", "kubectl delete clusterextension demo")
	expect.Equal(t, "the version after a refusal", c.extension("spec", "source", "catalog", "version"), "<nil>")
}

func TestV1HoldsAnOperatorBeforeTheCatalogGrows(t *testing.T) {
	c := newClusterV1(t, olmtest.ReleaseV1{})
	expect.OK(t, c.subscribe(""))
	c.content = strings.Replace(content, `"<0.5.0"}`, `"<0.5.0"}, {name: demo.v4, replaces: demo.v3}`, 1) + `---
{schema: olm.bundle, package: demo, name: demo.v4, image: "example.com/bundle:4", properties: [{type: olm.package, value: {packageName: demo, version: 4.0.0}}]}`
	admit := c.Admit
	c.Admit = func(obj *unstructured.Unstructured) error {
		if obj.GetKind() == "ClusterCatalog" && c.extension("spec", "source", "catalog", "version") != "3.0.0" {
			return errors.New("the extension would run on to the new head")
		}
		return admit(obj)
	}
	expect.OK(t, c.subscribe("3.0.0"))
	expect.Equal(t, "the installs", c.installs(), ":3")
}

func TestV1InstallsADeprecatedHead(t *testing.T) {
	c := newClusterV1(t, olmtest.ReleaseV1{})
	c.content += "---\n{schema: olm.deprecations, package: demo, entries: [{reference: {schema: olm.bundle, name: demo.v3}, message: old}]}"
	expect.OK(t, c.subscribe(""))
	expect.Equal(t, "the installs", c.installs(), ":3")
}

func TestV1WaitsForARebuiltBundle(t *testing.T) {
	c := newClusterV1(t, olmtest.ReleaseV1{})
	rebuild := func(build string) { c.content = strings.Replace(content, "bundle:3", "bundle@sha256:"+build, 1) }
	c.Failures["example.com/bundle@sha256:a"] = "webhookDefinitions are not supported"
	rebuild("a")
	expectGaveUp(t, c.subscribe(""), "does not support the bundle")
	rebuild("b")
	expect.OK(t, c.subscribe(""))
	rebuild("c")
	expect.OK(t, c.subscribe(""))
	expect.Equal(t, "the installs", c.installs(), "@sha256:b @sha256:c")
}

func TestV1NamesWhyAnUpgradeFails(t *testing.T) {
	for message, want := range map[string]string{
		"error copying image: reading manifest: manifest unknown":                       "OLM cannot pull example.com/bundle:3: error",
		"error creating image source: dial tcp: i/o timeout":                            "OLM cannot pull example.com/bundle:3: error",
		"unsupported bundle: apiServiceDefintions are not supported":                    "does not support the bundle: `kreg bundle validate --olm v1`",
		`bundle "demo.v3" has a dependency declared via property "olm.gvk.required"`:    "no bundle that has dependencies",
		`validating upgrade for CRD "widgets": existingFieldRemoval: removed field : a`: "fails OLM's upgrade safety check",
		"spec.selector: " + strings.Repeat("x", 4000) + ": field is immutable":          "a field that is immutable",
		`error upgrading from "2.0.0": no bundles found for package "demo"`:             "no upgrade edge",
		"something new": "something new",
	} {
		t.Run(want, func(t *testing.T) {
			c := newClusterV1(t, olmtest.ReleaseV1{})
			expect.OK(t, c.subscribe("2.0.0"))
			c.Failures["example.com/bundle:3"] = message
			expectGaveUp(t, c.subscribe(""), "gave up on demo.v3 in the namespace demo", want, message[:13])
		})
	}
}

func TestV1NamesARefusedBundle(t *testing.T) {
	c := newClusterV1(t, olmtest.ReleaseV1{})
	c.refused = "example.com/bundle:3"
	c.Failures[c.refused] = "error copying image: denied"
	expectGaveUp(t, c.subscribe(""), "OLM cannot pull example.com/bundle:3: kreg refused it: it is offline")
}

func TestV1NamesACrashAndUpgradesPastIt(t *testing.T) {
	c := newClusterV1(t, olmtest.ReleaseV1{})
	c.Crashes = "demo.v2"
	expectGaveUp(t, c.subscribe("2.0.0"), "Deployment demo/demo: container manager keeps crashing")
	expect.OK(t, c.subscribe("3.0.0"))
}

func TestV1DoesNotTakeTheOldCatalogForTheNew(t *testing.T) {
	c := newClusterV1(t, olmtest.ReleaseV1{})
	expect.Must(c.apply(olm.Options{}))
	c.content += "\n"
	c.unreachable = true
	c.unwired = "run `kreg cluster attach --pods`"
	_, err := c.apply(olm.Options{})
	expectGaveUp(t, err, "gave up on ClusterCatalog catalog: OLM cannot pull quay.io/org/catalog@", c.unwired)
}

func TestV1AdoptsAnExtensionAndGrantsItsAccountNothing(t *testing.T) {
	c := newClusterV1(t, olmtest.ReleaseV1{}, `
{apiVersion: olm.operatorframework.io/v1, kind: ClusterExtension, metadata: {name: mine},
 spec: {namespace: ops, serviceAccount: {name: weak}, source: {sourceType: Catalog, catalog: {packageName: demo}}}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: weak, namespace: ops}}`)
	expectGaveUp(t, c.subscribe(""), "demo.v3 in the namespace ops", "lacks a right", `User "weak" cannot get`)
	_, err := c.apply(olm.Options{Package: "demo", Namespace: "other"})
	expect.Error(t, err, "ClusterExtension mine has the operator in the namespace ops")
}

func TestV1TargetNamespaces(t *testing.T) {
	for name, tc := range map[string]struct {
		release olmtest.ReleaseV1
		failure string
	}{
		"by annotation":       {release: gated()},
		"by config":           {release: olmtest.ReleaseV1{Config: true, WatchGate: true}},
		"no gate":             {failure: "supports only the install mode AllNamespaces; name no target namespace"},
		"config with no gate": {olmtest.ReleaseV1{Config: true}, "OLM has not told Deployment demo/demo to watch only apps"},
	} {
		t.Run(name, func(t *testing.T) {
			c := newClusterV1(t, tc.release)
			_, err := c.apply(olm.Options{Package: "demo", Version: "2.0.0", TargetNamespaces: []string{"apps", "more"}})
			expect.Error(t, err, "cannot have an operator watch several namespaces")

			_, err = c.apply(olm.Options{Package: "demo", Version: "2.0.0", TargetNamespaces: []string{"apps"}})
			if tc.failure != "" {
				expect.Error(t, err, tc.failure)
				return
			}
			expect.OK(t, err)
			watched := c.cluster.field("Deployment", "demo", "spec", "template", "metadata", "annotations", "olm.targetNamespaces")
			expect.Equal(t, "the watched namespace", watched, "apps")
		})
	}
}

func TestTheClusterChoosesTheAPI(t *testing.T) {
	c := newClusterV1(t, olmtest.ReleaseV1{})
	_, err := c.apply(olm.Options{API: olm.V0})
	expect.Error(t, err, "OLM is not installed as v0 in the cluster kind-test, which has v1")

	c.Put(olmtest.APIs()...)
	_, err = c.apply(olm.Options{})
	expect.Error(t, err, "both OLM v0 and v1 are installed", "--olm v1")
	expect.Equal(t, "the API", expect.Must(c.apply(olm.Options{API: olm.V1})).API, olm.V1)
}

func TestV1ObjectsAreThoseThatApplyMakes(t *testing.T) {
	c := newClusterV1(t, olmtest.ReleaseV1{Config: true, WatchGate: true})
	options := olm.Options{API: olm.V1, Package: "demo", Version: "1.0.0"}
	objects := c.plan(options).Objects()
	expect.Equal(t, "the objects", fmt.Sprint(kube.RefsOf(objects)), "[ClusterCatalog catalog Namespace demo "+
		"ServiceAccount demo/kreg-installer-demo ClusterRoleBinding kreg-installer-demo ClusterExtension demo]")
	expect.Must(c.apply(options))
	for _, obj := range objects {
		expect.Equal(t, "the spec of "+obj.GetKind(), c.Load(kube.RefOf(obj)).Object["spec"], obj.Object["spec"])
	}
}

// After a restart, OLM's new pod waits for the old one's lease.
func TestV1TakesNoEarlierFailureForANewOne(t *testing.T) {
	c := newClusterV1(t, olmtest.ReleaseV1{})
	c.unreachable = true
	expectGaveUp(t, c.subscribe(""), "manifest unknown")

	c.unreachable = false
	c.Stall(100)
	expect.OK(t, c.subscribe(""))
}

func TestV1WaitsWhileTheControllerLoadsTheCatalog(t *testing.T) {
	c := newClusterV1(t, olmtest.ReleaseV1{})
	c.Failures["example.com/bundle:3"] = `error walking catalogs: cache for catalog "catalog" not found`
	tick, reads := c.BeforeRead, 0
	c.BeforeRead = func() {
		reads++
		if reads == 200 { // Well past the grace period's polls.
			clear(c.Failures)
		}
		tick()
	}
	expect.OK(t, c.subscribe(""))
}
