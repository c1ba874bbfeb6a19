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
	"github.com/kreg-dev/kreg/internal/testing/olmtest"
)

func TestOLMv1InstallsUpgradesAndUninstalls(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	image := "example.com/catalog@sha256:" + strings.Repeat("a", 64)
	f, cluster := newFetcher(t, nil), olmtest.NewV1(t, olmtest.ReleaseV1{}, olmtest.APIs()...)
	f.Store = newStore(t)
	cluster.Catalogs[image] = expect.Must(f.Store.Catalog(ctx, image)).Content
	before := kube.RefsOf(cluster.Objects())
	target := &Target{Namespace: "ns", Kube: cluster.Client(kube.Options{}), Log: expect.Silence()}
	deploy := func(version string) ([]kube.Ref, error) {
		r := expect.Must(f.Fetch(ctx, plan.Source{OLM: &plan.OLM{Catalog: image, Channel: "fast"}, Version: version}))
		return r.Deploy(ctx, target, expect.Must(r.Render(ctx, target)))
	}

	_, err := deploy("0.1.0")
	expect.Error(t, err, "both OLM v0 and v1")
	expect.OK(t, target.Discard(ctx))

	f.Plan.Cluster.OLM = "v1@1.5.1"
	for _, version := range []string{"0.1.0", "0.3.0"} {
		refs, err := deploy(version)
		expect.OK(t, err)
		expect.Equal(t, "what to wait for", fmt.Sprint(refs), "[Deployment ns/op CustomResourceDefinition widgets.op]")
	}
	const bundle = "example.com/bundle:v"
	expect.Equal(t, "the installs", cluster.Installs(), []string{bundle + "0.1.0", bundle + "0.2.0", bundle + "0.3.0"})

	expect.OK(t, target.Uninstall(ctx))
	expect.Equal(t, "what is left", kube.RefsOf(cluster.Objects()), append(before, kube.Namespace("ns")))
}
