package olm_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/kreg-dev/kreg/internal/kube"
	"github.com/kreg-dev/kreg/internal/operator/olm"
	"github.com/kreg-dev/kreg/internal/testing/kubetest"
)

const unresolved = "not yet resolved"

func TestWithoutOLM(t *testing.T) {
	c := &cluster{Server: kubetest.New(t), t: t}
	_, err := c.apply(olm.Request{Options: olm.Options{Package: "demo"}})
	if !errors.Is(err, olm.ErrNotInstalled) || !strings.Contains(err.Error(), "kreg bundle convert") || len(c.Objects()) > 0 {
		t.Errorf("got %v, and the objects %v", err, c.Objects())
	}
}

func TestRebuiltCatalogIsNotReadyUntilItsOwnPodServes(t *testing.T) {
	c := newCluster(t)
	c.on["has not made a pod for this image"] = func() { c.Put(catalogPod("sha256:2", "00:01:00")) }
	c.on["not yet connected"] = func() { c.Put(source("00:01:10")) }
	if _, err := c.apply(olm.Request{Image: "localhost:5001/my_catalog:dev@sha256:2"}); err != nil {
		t.Error(err)
	}
}

func TestGlobalNamespaceComesFromOLM(t *testing.T) {
	c := newCluster(t, `{apiVersion: apps/v1, kind: Deployment, metadata: {name: catalog-operator, namespace: system, labels: {app: catalog-operator}},
spec: {template: {spec: {containers: [{args: [--namespace, marketplace]}]}}}}`)
	c.on["has not made a pod"] = func() {
		c.Put(strings.ReplaceAll(source("00:00:10")+"\n---\n"+catalogPod("sha256:1", "00:00:00"), "namespace: olm", "namespace: marketplace"))
	}
	if result, err := c.apply(olm.Request{}); err != nil || result.CatalogNamespace != "marketplace" {
		t.Errorf("got %+v, %v", result, err)
	}
}

func TestInstallAndUninstall(t *testing.T) {
	c := newCluster(t)
	c.on[unresolved] = func() {
		c.Put(running(3)[1], csv(3, "phase: Installing, reason: InstallSucceeded"))
	}
	c.on["is Installing"] = func() { c.Put(running(3)...) }
	result, err := c.apply(olm.Request{Options: olm.Options{Package: "demo"}})
	if err != nil || result.CSV != "demo.v3" || result.Namespace != "demo" || c.field("OperatorGroup", "demo", "spec") != "map[]" {
		t.Fatalf("got %+v, %v", result, err)
	}
	if err := c.installer().Uninstall(t.Context(), plan(t, olm.Request{Options: olm.Options{Package: "demo"}})); err != nil {
		t.Fatal(err)
	}
	for _, obj := range c.Objects() {
		if strings.HasPrefix(obj.GetAPIVersion(), "operators.coreos.com") {
			t.Errorf("%s is left", kube.RefOf(obj))
		}
	}
}

func TestUpgradeStopsAtTheVersion(t *testing.T) {
	c := newCluster(t, append(offered("demo.v1", 3), running(1)[0])...)
	c.on[unresolved] = func() {
		if got := c.field("InstallPlan", "demo.v3", "spec"); got != "absent" {
			t.Errorf("the plan from an earlier catalog is still there: %s", got)
		}
		c.Put(offered("demo.v1", 2)...)
	}
	c.on["demo.v2 is being carried out"] = func() {
		if c.field("InstallPlan", "demo.v2", "spec", "approved") != "true" {
			t.Error("demo.v2 was not approved")
		}
		c.Put(installPlan("demo.v2", true, "phase: Complete"), running(2)[0])
		c.Put(offered("demo.v2", 3)...)
	}
	result, err := c.apply(olm.Request{Options: olm.Options{Package: "demo", Version: "2.0.0"}})
	if err != nil || result.Version != "2.0.0" || c.field("InstallPlan", "demo.v3", "spec", "approved") != "false" {
		t.Errorf("got %+v, %v and the objects %v", result, err, c.Objects())
	}
}

func TestRebuiltBundleIsReinstalled(t *testing.T) {
	c := newCluster(t, running(3)[0], strings.Replace(running(3)[1], "spec: {", "spec: {config: {nodeSelector: {a: b}}, ", 1))
	for range 2 {
		if _, err := c.apply(olm.Request{Options: olm.Options{Package: "demo"}}); err != nil {
			t.Fatal(err)
		}
	}
	c.on[unresolved] = func() {
		if got := c.field("ClusterServiceVersion", "demo.v3", "spec"); got != "absent" {
			t.Errorf("the old CSV is still there: %s", got)
		}
		if got := c.field("Subscription", "demo", "spec", "config", "nodeSelector", "a"); got != "b" {
			t.Errorf("the user's nodeSelector became %s", got)
		}
		c.Put(running(3)...)
	}
	if _, err := c.apply(olm.Request{Options: olm.Options{Package: "demo"}, Content: parse(t, strings.Replace(content, "bundle:3", "bundle:rebuilt", 1))}); err != nil {
		t.Error(err)
	}
}

func TestDeletedCSVIsInstalledAgain(t *testing.T) {
	c := newCluster(t, running(3)[1])
	c.on[unresolved] = func() { c.Put(running(3)...) }
	if _, err := c.apply(olm.Request{Options: olm.Options{Package: "demo"}}); err != nil {
		t.Error(err)
	}
}

func copied(name string) string {
	return `{apiVersion: operators.coreos.com/v1alpha1, kind: ClusterServiceVersion, metadata: {name: ` + name + `, namespace: demo, labels: {olm.copiedFrom: elsewhere}},
spec: {install: {spec: {deployments: [{name: manager}]}}}, status: {phase: Succeeded, reason: Copied}}`
}

func TestDependencyMayRunInAnotherNamespace(t *testing.T) {
	both := strings.Replace(installPlan("demo.v3", true, "phase: Complete"), "[demo.v3]", "[demo.v3, other.v1]", 1)
	if _, err := newCluster(t, append(running(3), both, copied("other.v1"))...).apply(olm.Request{Options: olm.Options{Package: "demo"}}); err != nil {
		t.Error(err)
	}
}

func TestSkipRangeLeadsFromAVersionOutsideTheCatalog(t *testing.T) {
	c := newCluster(t, subscription("installedCSV: ancient, currentCSV: ancient"), olmObject("ClusterServiceVersion", "demo", "ancient", "spec: {version: 0.1.0}"))
	c.on[unresolved] = func() { c.Put(running(3)...) }
	if _, err := c.apply(olm.Request{Options: olm.Options{Package: "demo"}}); err != nil {
		t.Error(err)
	}
}

func TestRefusals(t *testing.T) {
	group := func(name string) string {
		return strings.Replace(olmObject("OperatorGroup", "demo", name, "spec: {}"), "v1alpha1", "v1", 1)
	}
	for want, tt := range map[string]struct {
		objects []string
		request olm.Request
	}{
		"no upgrade from it to demo.v2": {running(3), olm.Request{Options: olm.Options{Package: "demo", Version: "2.0.0"}}},
		"has 2 OperatorGroups":          {[]string{group("a"), group("b")}, olm.Request{Options: olm.Options{Package: "demo"}}},
		"is not kreg's to change":       {[]string{group("a")}, olm.Request{Options: olm.Options{Package: "demo", TargetNamespaces: []string{"demo"}}}},
		"is for another package":        {[]string{olmObject("Subscription", "demo", "demo", "spec: {name: other}")}, olm.Request{Options: olm.Options{Package: "demo"}}},
	} {
		c := newCluster(t, tt.objects...)
		if _, err := c.apply(tt.request); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		if got := c.field("CatalogSource", "my-catalog", "spec"); got != "<nil>" {
			t.Errorf("%s: the catalog was changed to %s", want, got)
		}
	}
}

func TestFailuresStopEarlyAndNameTheirCause(t *testing.T) {
	installed := running(2)[1]
	for want, objects := range map[string][]string{
		"requires an operator with package: other": {subscription(`conditions: [{type: ResolutionFailed, status: "True", reason: ConstraintsNotSatisfiable, message: "bundle demo.v2 requires an operator with package: other"}]`)},
		"serves this namespace from elsewhere":     {installed, copied("demo.v2")},
		"OLM offers demo.v3 instead":               offered("", 3),
		"risk of data loss":                        {installed, installPlan("demo.v2", true, "phase: Failed, conditions: [{type: Installed, message: risk of data loss}]")},
		"(UnsupportedOperatorGroup): not that":     {installed, csv(2, "phase: Failed, reason: UnsupportedOperatorGroup, message: not that")},
		"lacks CustomResourceDefinition a.b (no)":  {installed, csv(2, "phase: Pending, reason: RequirementsNotMet, requirementStatus: [{kind: Fine, status: Present}, {kind: CustomResourceDefinition, name: a.b, status: NotPresent, message: 'no'}]")},
		`Deployment demo/manager: serviceaccount "gone" not found`: {
			installed,
			olmObject("ClusterServiceVersion", "demo", "demo.v2", "spec: {install: {spec: {deployments: [{name: manager}]}}}, status: {phase: Installing, reason: InstallWaiting}"),
			`{apiVersion: apps/v1, kind: Deployment, metadata: {name: manager, namespace: demo}, spec: {selector: {matchLabels: {a: b}}, template: {spec: {serviceAccountName: gone}}},
status: {conditions: [{type: ReplicaFailure, status: "True", message: 'serviceaccount "gone" not found'}]}}`,
		},
		"unpacking demo.v2: container pull crashed": {
			`{apiVersion: batch/v1, kind: Job, metadata: {name: unpack, namespace: olm}, status: {failed: 2},
spec: {selector: {matchLabels: {job: unpack}}, template: {spec: {initContainers: [{image: "example.com/bundle:2"}]}}}}`,
			`{apiVersion: v1, kind: Pod, metadata: {name: unpack-1, namespace: olm, labels: {job: unpack}},
status: {phase: Failed, initContainerStatuses: [{name: pull, state: {terminated: {exitCode: 1}}}]}}`,
			subscription(`conditions: [{type: BundleUnpacking, status: "True"}, {type: ResolutionFailed, status: "True", message: no registry client established}]`),
		},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t)
			c.on[unresolved] = func() { c.Put(objects...) }
			_, err := c.apply(olm.Request{Options: olm.Options{Package: "demo", Version: "2.0.0"}})
			if failure, ok := errors.AsType[*kube.WaitError](err); !ok || !failure.State.Permanent || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v", err)
			}
		})
	}
}
