package crd

import (
	"flag"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

var seeds = flag.Uint64("seeds", 3000, "how many schema changes the property test tries")

// TestSafeChangesKeepObjects holds Compare against the API server's code: when
// a change has no breaking finding, objects that the old schema takes whole
// are taken whole by the new one.
func TestSafeChangesKeepObjects(t *testing.T) {
	var safe, breaking, confirmed uint64
	for seed := range *seeds {
		g := generator{rand.New(rand.NewPCG(seed, 0))}
		before := g.schema(2)
		after := *before.DeepCopy()
		for range 1 + g.IntN(2) {
			g.edit(&after)
		}
		from, to := releaseOf(before), releaseOf(after)
		findings := Compare(from, to)
		// This warning says that an unknown field of the same name may not fit.
		if slices.ContainsFunc(findings, func(f Finding) bool { return f.Check == "field-added" }) {
			continue
		}
		oldServer, newServer := admissionOf(t, from), admissionOf(t, to)
		if !installs(t, &before) || !installs(t, &after) {
			continue
		}

		var tried int
		var victim *unstructured.Unstructured
		for range 30 {
			obj := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "x.io/v1", "kind": "W", "spec": g.value(&before)}}
			if !takesWhole(t, oldServer, obj) {
				continue
			}
			tried++
			if !takesWhole(t, newServer, obj) {
				victim = obj
			}
		}
		switch isBreaking := slices.ContainsFunc(findings, func(f Finding) bool { return f.Severity == Breaking }); {
		case tried == 0:
		case isBreaking && victim != nil:
			breaking, confirmed = breaking+1, confirmed+1
		case isBreaking:
			breaking++
		case victim != nil:
			t.Fatalf("seed %d: a change called safe harms an object\nold: %s\nnew: %s\nspec: %s",
				seed, compactJSON(before), compactJSON(after), compactJSON(victim.Object["spec"]))
		default:
			safe++
		}
	}
	t.Logf("%d safe changes; %d breaking, of which a generated object confirms %d", safe, breaking, confirmed)
	// Calling everything breaking, or generating only harmless objects, would satisfy the property.
	if safe < *seeds/5 || confirmed < breaking*2/3 || breaking < *seeds/5 {
		t.Error("too few changes are safe, or too few breaking ones are confirmed")
	}
}

func releaseOf(spec schema) Release {
	d := &definition{}
	d.Spec.Versions = []apiVersion{{Name: "v1", Served: true, Storage: true, Schema: &apiextensionsv1.CustomResourceValidation{
		OpenAPIV3Schema: &schema{Type: "object", Properties: map[string]schema{"spec": spec}},
	}}}
	return Release{CRDs: []*definition{d}}
}

func admissionOf(t *testing.T, r Release) *admission {
	t.Helper()
	a, err := newAdmission(r.CRDs[0], &r.CRDs[0].Spec.Versions[0])
	if err != nil {
		t.Fatal(err)
	}
	return a
}

// installs applies two conditions that the API server puts on a CRD: defaults
// meet their own schemas, and rules name only fields that have a type.
func installs(t *testing.T, s *schema) bool {
	t.Helper()
	if s.Default != nil {
		empty := &unstructured.Unstructured{Object: map[string]any{}}
		_, problems := admissionOf(t, releaseOf(*s)).admit(t.Context(), empty)
		return len(problems) == 0
	}
	for name, field := range s.Properties {
		inRule := len(s.XValidations) > 0 && strings.Contains(s.XValidations[0].Rule, "self."+name)
		if !installs(t, &field) || inRule && !typed(&field) {
			return false
		}
	}
	return (s.Items == nil || installs(t, s.Items.Schema)) &&
		(s.AdditionalProperties == nil || installs(t, s.AdditionalProperties.Schema))
}

func typed(s *schema) bool {
	switch {
	case s.Items != nil:
		return typed(s.Items.Schema)
	case s.AdditionalProperties != nil:
		return typed(s.AdditionalProperties.Schema)
	}
	return typeOf(s) != anyType
}

func takesWhole(t *testing.T, server *admission, obj *unstructured.Unstructured) bool {
	t.Helper()
	stored := obj.DeepCopy()
	_, problems := server.admit(t.Context(), stored)
	return len(problems) == 0 && contains(stored.Object, obj.Object)
}

// contains tells whether whole has every value of part, in the same place.
func contains(whole, part any) bool {
	switch part := part.(type) {
	case map[string]any:
		fields, _ := whole.(map[string]any)
		for name, value := range part {
			if kept, ok := fields[name]; !ok || !contains(kept, value) {
				return false
			}
		}
		return fields != nil
	case []any:
		items, _ := whole.([]any)
		return slices.EqualFunc(items, part, contains)
	}
	return whole == part
}
