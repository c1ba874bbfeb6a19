package deploy

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/kreg-dev/kreg/internal/kube"
	"github.com/kreg-dev/kreg/internal/operator/fakeoperator"
	"github.com/kreg-dev/kreg/internal/operator/olm"
	"github.com/kreg-dev/kreg/internal/operator/upgrade/plan"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/kubetest"
	"github.com/kreg-dev/kreg/operator/bundle"
	"github.com/kreg-dev/kreg/operator/catalog"
)

// fakeStore has example.com/bundle:vVERSION, and one catalog of those.
type fakeStore map[string]*bundle.Bundle

func newStore(t *testing.T) fakeStore {
	operator, err := fakeoperator.New(fakeoperator.Options{Name: "op", Versions: []string{"0.1.0,0.2.0,0.3.0"}, Channels: []string{"stable=0.1.0,0.2.0", "fast"}})
	if err != nil {
		t.Fatal(err)
	}
	bundles, err := operator.Bundles("op")
	if err != nil {
		t.Fatal(err)
	}
	store := fakeStore{}
	for _, b := range bundles {
		store["example.com/bundle:v"+b.CSV.Spec.Version.String()] = b
	}
	return store
}

func (s fakeStore) Bundle(_ context.Context, source string) (*bundle.Bundle, error) {
	if s[source] == nil {
		return nil, fmt.Errorf("there is no %s", source)
	}
	return s[source], nil
}

func (s fakeStore) Tags(_ context.Context, repository string) (tags []string, _ error) {
	for name := range s {
		tags = append(tags, strings.TrimPrefix(name, repository+":"))
	}
	return append(tags, "9.0.0", "latest"), nil
}

func (s fakeStore) Catalog(_ context.Context, image string) (olm.Request, error) {
	var sources []catalog.Source
	for name, b := range s {
		sources = append(sources, catalog.Source{Bundle: b, Image: name})
	}
	content := &catalog.Catalog{}
	_, err := content.Add(sources...)
	return olm.Request{Image: image, Content: content}, err
}

func TestBundleAndCatalogVersions(t *testing.T) {
	f := newFetcher(t, nil)
	f.Store = newStore(t)
	tagged, stable, fast := &plan.Bundle{Source: "example.com/bundle:v${version}"}, &plan.OLM{Catalog: "c"}, &plan.OLM{Catalog: "c", Channel: "fast"}
	for _, tc := range []struct {
		source plan.Source
		want   string
	}{
		{plan.Source{Bundle: tagged, Version: "latest"}, "0.3.0[op:v0.3.0]"},
		{plan.Source{Bundle: &plan.Bundle{Source: "example.com/bundle:v0.1.0"}, Image: &plan.Image{Name: "dev"}}, "0.1.0[dev]"},
		{plan.Source{OLM: stable}, "0.2.0[op:v0.2.0]"},
		{plan.Source{OLM: stable, Version: "previous-minor"}, "0.1.0[op:v0.1.0]"},
		{plan.Source{OLM: stable, Version: "v0.3.0"}, "v0.3.0[op:v0.3.0]"},
		{plan.Source{OLM: fast, Version: "previous-minor"}, "0.2.0[op:v0.2.0]"},
		{plan.Source{OLM: fast, Version: "0.4.0"}, `no version "0.4.0"`},
		{plan.Source{OLM: &plan.OLM{Catalog: "c", Channel: "slow"}}, `no channel "slow"`},
	} {
		if got, _ := f.outcome(t, tc.source); !strings.Contains(got, tc.want) {
			t.Errorf("got %q, want %q", got, tc.want)
		}
	}
}

func TestABundleUpgradeDeletesWhatWasDropped(t *testing.T) {
	f, store, server := newFetcher(t, nil), newStore(t), kubetest.New(t)
	f.Store = store
	store["example.com/bundle:v0.1.0"].Objects = kubetest.Parse(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: dropped}}")
	target := &Target{Kube: server.Client(kube.Options{}), Namespace: "ns", Log: expect.Silence()}
	for _, version := range []string{"0.1.0", "0.2.0"} {
		r, err := f.Fetch(t.Context(), plan.Source{Bundle: &plan.Bundle{Source: "example.com/bundle:v" + version}})
		if err != nil {
			t.Fatal(err)
		}
		rendered, err := r.Render(t.Context(), target)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := r.Deploy(t.Context(), target, rendered); err != nil {
			t.Fatal(err)
		}
		if got := kube.RefsOf(server.Objects()); len(got) != len(rendered.Objects) || strings.Contains(fmt.Sprint(got), "dropped") != (version == "0.1.0") {
			t.Errorf("at %s the cluster has %v", version, got)
		}
	}
	if err := target.Uninstall(t.Context()); err != nil {
		t.Fatal(err)
	}
	if got := fmt.Sprint(kube.RefsOf(server.Objects())); got != "[CustomResourceDefinition widgets.op.example.com Namespace ns]" {
		t.Errorf("uninstalling left %s", got)
	}
}
