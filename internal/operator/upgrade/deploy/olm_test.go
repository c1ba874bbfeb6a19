package deploy

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/kreg-dev/kreg/internal/kube"
	"github.com/kreg-dev/kreg/internal/operator/upgrade/plan"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/kubetest"
	"github.com/kreg-dev/kreg/internal/testing/olmtest"
)

const (
	servedCatalog = `
{apiVersion: operators.coreos.com/v1alpha1, kind: CatalogSource, metadata: {name: upgrade-op-catalog, namespace: ns},
 status: {connectionState: {lastObservedState: READY, lastConnect: "2026-01-01T00:00:00Z"}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: catalog, namespace: ns, labels: {olm.catalogSource: upgrade-op-catalog}},
 spec: {containers: [{image: c}]}, status: {conditions: [{type: Ready, status: "True"}]}}
`
	// installedByOLM is what OLM leaves once the CSV of a version has succeeded.
	installedByOLM = `
{apiVersion: operators.coreos.com/v1alpha1, kind: Subscription, metadata: {name: op, namespace: ns},
 spec: {name: op, source: upgrade-op-catalog, sourceNamespace: ns}, status: {installedCSV: op.v%[1]s, currentCSV: op.v%[1]s}}
---
{apiVersion: operators.coreos.com/v1alpha1, kind: ClusterServiceVersion, metadata: {name: op.v%[1]s, namespace: ns}, status: {phase: Succeeded},
 spec: {version: %[1]s, replaces: op.v0.1.0, install: {spec: {deployments: [{name: op}]}}, customresourcedefinitions: {owned: [{name: widgets}]}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: op, namespace: ns}, status: {replicas: 1, updatedReplicas: 1, availableReplicas: 1}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: hook-%[1]s, labels: {olm.owner: op.v%[1]s, olm.owner.namespace: ns}}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: theirs, labels: {olm.owner: op.v%[1]s, olm.owner.namespace: other}}}
`
)

func TestOLMInstallsUpgradesAndUninstalls(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	f, server := newFetcher(t, nil), kubetest.New(t, append(olmtest.APIs(), servedCatalog)...)
	f.Store = newStore(t)
	var version string
	target := &Target{Namespace: "ns", Log: expect.Silence()}
	target.Kube = server.Client(kube.Options{Waiting: func(what, reason string) {
		if strings.Contains(reason, "not yet resolved") {
			server.Put(fmt.Sprintf(installedByOLM, version))
		} else if what == "the deletion of Deployment ns/op" {
			expect.OK(t, target.Kube.Delete(ctx, kube.Ref{APIVersion: "apps/v1", Kind: "Deployment", Namespace: "ns", Name: "op"}))
		}
	}})
	for _, version = range []string{"0.1.0", "0.2.0"} {
		r := expect.Must(f.Fetch(ctx, plan.Source{OLM: &plan.OLM{Catalog: "c"}, Version: version}))
		refs, err := r.Deploy(ctx, target, expect.Must(r.Render(ctx, target)))
		expect.OK(t, err)
		expect.Equal(t, "what to wait for", fmt.Sprint(refs), "[Deployment ns/op ValidatingWebhookConfiguration hook-"+version+" CustomResourceDefinition widgets]")
	}
	expect.OK(t, target.Uninstall(ctx))
	for _, ref := range kube.RefsOf(server.Objects()) {
		if ref.GroupKind().Group == "operators.coreos.com" || kube.IsWorkload(ref) && ref.Name == "op" {
			t.Errorf("%s is left", ref)
		}
	}
}

func TestOLMMustBeInTheCluster(t *testing.T) {
	f := newFetcher(t, nil)
	f.Store = newStore(t)
	r := expect.Must(f.Fetch(t.Context(), plan.Source{OLM: &plan.OLM{Catalog: "c"}}))
	_, err := r.Deploy(t.Context(), &Target{Kube: kubetest.New(t).Client(kube.Options{}), Namespace: "ns", Log: expect.Silence()}, &Rendered{})
	expect.Error(t, err, "OLM is not installed: install it in a setup step")
}

func TestOLMVersionFromTags(t *testing.T) {
	f := newFetcher(t, nil)
	f.Store = newStore(t)
	r, err := f.Fetch(t.Context(), plan.Source{OLM: &plan.OLM{Catalog: "example.com/bundle:v${version}"}, Version: "latest"})
	expect.OK(t, err)
	expect.Equal(t, "the catalog", r.Location, "example.com/bundle:v0.3.0")

	f.tag(t, "v0.1.0")
	got, _ := f.outcome(t, plan.Source{OLM: &plan.OLM{Catalog: "c"}, Version: "latest", VersionsFrom: "."})
	expect.Equal(t, "the release", got, "0.1.0[op:v0.1.0]")
}
