package kube_test

import (
	"errors"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kreg-dev/kreg/internal/kube"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/kubetest"
)

const configMap = "{apiVersion: v1, kind: ConfigMap, metadata: {name: c}}"

func TestApplyOrdersAndPlacesObjects(t *testing.T) {
	c := kubetest.New(t).Client(kube.Options{})
	applied, err := c.Apply(t.Context(), "ns", kubetest.Parse(t,
		"{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: hook, namespace: stray}}",
		"{apiVersion: apps/v1, kind: Deployment, metadata: {name: d, namespace: own}}",
		"{apiVersion: example.com/v1, kind: Widget, metadata: {name: w}}",
		`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.example.com},
  spec: {group: example.com, names: {kind: Widget, plural: widgets}, versions: [{name: v1, served: true}]}}`,
	)...)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, ref := range kube.RefsOf(applied) {
		got = append(got, ref.String())
	}
	want := []string{"CustomResourceDefinition widgets.example.com", "Widget ns/w", "Deployment own/d", "ValidatingWebhookConfiguration hook"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestApplyRetriesOnlyAnUnreachableWebhook(t *testing.T) {
	server := kubetest.New(t)
	refusals := []string{`failed calling webhook "a": connection refused`, `admission webhook "a" denied the request`}
	server.Admit = func(*unstructured.Unstructured) error {
		if len(refusals) == 0 {
			return nil
		}
		defer func() { refusals = refusals[1:] }()
		return errors.New(refusals[0])
	}
	_, err := server.Client(kube.Options{}).Apply(t.Context(), "", kubetest.Parse(t, configMap)...)
	expect.Error(t, err, "applying ConfigMap c", "denied the request")
}

func TestUnknownKind(t *testing.T) {
	c := kubetest.New(t).Client(kube.Options{})
	objs := kubetest.Parse(t, "{apiVersion: example.com/v1, kind: Widget, metadata: {name: w}}")
	_, err := c.Apply(t.Context(), "", objs...)
	expect.Error(t, err, "does not serve Widget in example.com/v1")
	if err := errors.Join(c.Delete(t.Context(), kube.RefOf(objs[0])), c.WaitGone(t.Context(), kube.RefOf(objs[0]))); err != nil {
		t.Errorf("deleting what cannot exist: %v", err)
	}
}

func TestEnsureNamespaceSaysWhetherItCreated(t *testing.T) {
	c := kubetest.New(t).Client(kube.Options{})
	for _, want := range []bool{true, false} {
		if got, err := c.EnsureNamespace(t.Context(), "ns"); got != want || err != nil {
			t.Errorf("got %v, %v; want %v", got, err, want)
		}
	}
}
