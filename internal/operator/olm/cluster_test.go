package olm_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kreg-dev/kreg/internal/kube"
	"github.com/kreg-dev/kreg/internal/operator/olm"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/kubetest"
	"github.com/kreg-dev/kreg/internal/testing/olmtest"
)

// cluster has OLM's APIs and no controllers. The tests write the statuses, which
// are modelled on those of OLM 0.46.
type cluster struct {
	*kubetest.Server
	t *testing.T
	// on maps part of a reason for waiting to what the cluster does next.
	on map[string]func()
}

// newCluster starts with the catalog of complete being served from the namespace olm.
func newCluster(t *testing.T, objects ...string) *cluster {
	c := &cluster{Server: kubetest.New(t, olmtest.APIs()...), t: t, on: map[string]func(){}}
	c.Put(source("00:00:10"), catalogPod("sha256:1", "00:00:00"))
	c.Put(objects...)
	return c
}

func (c *cluster) installer() olm.Installer {
	return olm.Installer{Log: expect.Silence(), Kube: c.Client(kube.Options{Waiting: func(_, reason string) {
		for part, act := range c.on {
			if strings.Contains(reason, part) {
				delete(c.on, part)
				act()
			}
		}
	}})}
}

func (c *cluster) apply(r olm.Request) (olm.Result, error) {
	ctx, cancel := context.WithTimeout(c.t.Context(), time.Minute)
	defer cancel()
	result, err := c.installer().Apply(ctx, plan(c.t, r))
	for part := range c.on {
		c.t.Errorf("never waited for %q; the outcome was %v", part, err)
	}
	return result, err
}

// field returns a field of the one object of a kind and name, or "absent".
func (c *cluster) field(kind, name string, path ...string) string {
	for _, obj := range c.Objects() {
		if obj.GetKind() == kind && obj.GetName() == name {
			value, _, _ := unstructured.NestedFieldNoCopy(obj.Object, path...)
			return fmt.Sprint(value)
		}
	}
	return "absent"
}

func olmObject(kind, namespace, name, rest string) string {
	return fmt.Sprintf("{apiVersion: operators.coreos.com/v1alpha1, kind: %s, metadata: {name: %s, namespace: %s}, %s}", kind, name, namespace, rest)
}

func source(connected string) string {
	return olmObject("CatalogSource", "olm", "my-catalog", `status: {connectionState: {lastObservedState: READY, lastConnect: "2026-01-01T`+connected+`Z"}}`)
}

func catalogPod(digest, created string) string {
	return `{apiVersion: v1, kind: Pod, metadata: {name: served, namespace: olm, labels: {olm.catalogSource: my-catalog}, creationTimestamp: "2026-01-01T` + created + `Z"},
spec: {initContainers: [{image: "localhost:5001/my_catalog:dev@` + digest + `"}]}, status: {conditions: [{type: Ready, status: "True"}]}}`
}

func subscription(status string) string {
	return olmObject("Subscription", "demo", "demo", "spec: {name: demo, source: my-catalog, sourceNamespace: olm}, status: {"+status+"}")
}

func installPlan(name string, approved bool, status string) string {
	return olmObject("InstallPlan", "demo", name, fmt.Sprintf("spec: {approved: %t, clusterServiceVersionNames: [%s]}, status: {%s}", approved, name, status))
}

func csv(major int, status string) string {
	return olmObject("ClusterServiceVersion", "demo", fmt.Sprint("demo.v", major), fmt.Sprintf("spec: {version: %d.0.0}, status: {%s}", major, status))
}

// running is a subscription whose CSV has succeeded.
func running(major int) []string {
	return []string{csv(major, "phase: Succeeded"), subscription(fmt.Sprintf("installedCSV: demo.v%[1]d, currentCSV: demo.v%[1]d", major))}
}

// offered is a subscription that waits for the approval of the next version.
func offered(installed string, next int) []string {
	name := fmt.Sprint("demo.v", next)
	return []string{installPlan(name, false, "phase: RequiresApproval"), subscription(fmt.Sprintf("installedCSV: %q, currentCSV: %[2]s, installPlanRef: {name: %[2]s}", installed, name))}
}
