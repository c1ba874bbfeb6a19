package crd

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func TestCheckObjects(t *testing.T) {
	field := func(keywords string) string { return versions(versionWith("v1", storage, keywords)) }
	const fresh, stored = "metadata: {name: o}, ", "metadata: {name: o, namespace: ns, uid: u}, "
	status := "versions: [{name: v1, served: true, storage: true, subresources: {status: {}}, schema: {openAPIV3Schema: {type: object}}}]"
	for name, c := range map[string]struct{ before, after, object, want string }{
		"fits":           {field(hasAB), field(hasA), fresh + "f: {a: x}", ""},
		"another kind":   {field(hasAB), field(hasA), fresh + "kind: Other, f: {b: x}", ""},
		"loses a field":  {field(hasAB), field(hasA), stored + "f: {b: x}", "breaking: v1 ns/o f.b: loses this field [object-pruned]"},
		"already a typo": {field(hasA), field(hasA), fresh + "f: {c: x}", "warning: v1 o f.c: loses this field (it did not fit before the upgrade either) [object-pruned]"},
		"a wider enum": {
			field(str + "enum: [a]"), field(str + "enum: [a, b]"), fresh + "f: c",
			`warning: v1 o f: rejected: Unsupported value: "c": supported values: "a", "b" (it did not fit before the upgrade either) [object-rejected]`,
		},
		"a higher maximum": {
			field(integer + "maximum: 5"), field(integer + "maximum: 10"), fresh + "f: 20",
			"warning: v1 o f: rejected: Invalid value: 20: f in body should be less than or equal to 10 (it did not fit before the upgrade either) [object-rejected]",
		},
		"a rule that an enum hid": {
			field(object + "properties: {a: {type: string, enum: [x]}, b: {type: integer, " + celRules("self < 3") + "}}"),
			field(object + "properties: {a: {type: string}, b: {type: integer, " + celRules("self < 3") + "}}"), fresh + "f: {a: z, b: 3}",
			"warning: v1 o f.b: rejected: Invalid value: 3: failed rule: self < 3 (it did not fit before the upgrade either) [object-rejected]",
		},
		"a new CRD": {
			"names: {kind: V}, " + field(hasA), field(hasA), fresh + "f: {b: x}",
			"warning: v1 o f.b: loses this field (it did not fit before the upgrade either) [object-pruned]",
		},
		"part of a new field": {
			field(hasA), field(object + "properties: {b: {type: object}}"), fresh + "f: {b: {c: x}}",
			"warning: v1 o f.b.c: loses this field (it did not fit before the upgrade either) [object-pruned]",
		},
		"a loss beside an old rejection": {
			field(hasAB + "required: [a]"), field(hasA), fresh + "f: {b: x}", "breaking: v1 o f.b: loses this field [object-pruned]",
		},
		"required":  {field(hasA), field(hasA + "required: [a]"), fresh + "f: {}", "breaking: v1 o f.a: rejected: Required value [object-rejected]"},
		"defaulted": {field(hasA), field(object + "required: [a], properties: {a: {type: string, default: x}}"), fresh + "f: {}", ""},
		"duplicates": {
			field(strList), field(strList + listType + "set"), fresh + "f: [a, a]",
			`breaking: v1 o f[1]: rejected: Duplicate value: "a" [object-rejected]`,
		},
		"CEL": {
			field(integer), field(integer + celRules("self < 3")), fresh + "f: 3",
			"breaking: v1 o f: rejected: Invalid value: 3: failed rule: self < 3 [object-rejected]",
		},
		"transition rule on create": {field(integer), field(integer + celRules("self > oldSelf")), fresh + "f: 3", ""},
		"transition rule on update": {
			field(integer), field(integer + celRules("self > oldSelf")), stored + "f: 3",
			"breaking: v1 ns/o f: rejected: Invalid value: 3: failed rule: self > oldSelf [object-rejected]",
		},
		"status on create": {status, status, fresh + "status: {a: 1}", ""},
		"version gone": {
			field(str), versions(versionWith("v2", storage, str)), fresh,
			"breaking: v1 o: rejected: its version is not served [object-rejected]",
		},
		"pruned by the storage version": {
			field(hasAB), versions(versionWith("v1", "", hasAB), versionWith("v2", storage, hasA)), fresh + "f: {b: x}",
			"breaking: v1 o f.b: loses this field when stored as v2 [object-pruned]",
		},
		"converted by a webhook": {field(hasAB), webhook + versions(versionWith("v1", "", hasAB), versionWith("v2", storage, hasA)), fresh + "f: {b: x}", ""},
		"kind gone":              {field(str), "names: {kind: V}, " + field(str), fresh, "breaking: v1 o: rejected: its CRD is removed [object-rejected]"},
	} {
		t.Run(name, func(t *testing.T) {
			var obj unstructured.Unstructured
			if err := yaml.Unmarshal([]byte("{apiVersion: x.io/v1, kind: W, "+c.object+"}"), &obj); err != nil {
				t.Fatal(err)
			}
			untouched := obj.DeepCopy()
			findings, err := CheckObjects(t.Context(), widgets(t, "", c.before), widgets(t, "", c.after), []*unstructured.Unstructured{&obj})
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(c.want, lines(findings)) + cmp.Diff(untouched.Object, obj.Object); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestEveryProblemCountsAfterTheZeroRelease(t *testing.T) {
	obj := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "x.io/v1", "kind": "W", "typo": true}}
	findings, err := CheckObjects(t.Context(), Release{}, withField(t, str), []*unstructured.Unstructured{obj})
	if err != nil || len(findings) != 1 || findings[0].Severity != Breaking {
		t.Errorf("got %v, %v", findings, err)
	}
}
