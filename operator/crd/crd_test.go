package crd

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const (
	webhook = "conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {service: {name: s, namespace: ns}}}}, "
	storage = "storage: true, "
	scale   = "scale: {specReplicasPath: .spec.n, statusReplicasPath: .status.n}"
)

func versions(each ...string) string { return "versions: [" + strings.Join(each, ", ") + "]" }

func TestDefinitionFindings(t *testing.T) {
	v1 := func(settings string) string { return versions(versionWith("v1", storage+settings, hasA)) }
	alpha, stable := versionWith("v1alpha1", "", hasAB), versionWith("v1", storage, hasA)
	alphaStored := versionWith("v1alpha1", storage, hasAB)
	unserved := strings.Replace(alpha, "served: true", "served: false", 1)
	for name, c := range map[string]struct {
		chain []string
		want  []string
	}{
		"scope": {
			[]string{v1(""), "scope: Cluster, " + v1("")},
			[]string{"breaking:: scope changed: Namespaced -> Cluster [scope]"},
		},
		"names": {
			[]string{"names: {shortNames: [a, b]}, " + v1(""), "names: {kind: V, shortNames: [a]}, " + v1("")},
			[]string{"breaking:: kind changed: W -> V [names]", "warning:: short name b removed: a, b -> a [names]"},
		},
		"names that equal the defaults": {chain: []string{v1(""), "names: {listKind: WList, singular: w}, conversion: {strategy: None}, " + v1("")}},
		"subresources removed": {
			[]string{v1("subresources: {status: {}, " + scale + "}"), v1("")},
			[]string{
				"breaking: v1: status subresource removed: status -> (none) [subresources]",
				"breaking: v1: scale subresource removed: scale -> (none) [subresources]",
			},
		},
		"status added": {
			[]string{v1(""), v1("subresources: {status: {}}")},
			[]string{"warning: v1: status subresource added, so writes to the object no longer set status: (none) -> status [subresources]"},
		},
		"selectable field removed": {
			[]string{v1("selectableFields: [{jsonPath: .f.a}]"), v1("")},
			[]string{"breaking: v1: selectable field .f.a removed: .f.a -> (none) [selectable-fields]"},
		},
		"version removed": {
			[]string{versions(alpha, stable), versions(stable)},
			[]string{"breaking: v1alpha1: version removed: served -> (none) [version-removed]"},
		},
		"unused version removed": {chain: []string{versions(unserved, stable), versions(stable)}},
		"version that an earlier release stored": {
			[]string{webhook + versions(alphaStored), webhook + versions(unserved, stable), webhook + versions(stable)},
			[]string{
				"warning:: storage version changed: v1alpha1 -> v1 [storage-version]",
				"breaking: v1alpha1: version no longer served: served -> not served [version-unserved]",
				"breaking: v1alpha1: version removed, but a stored objects in it: stored -> (none) [stored-version-removed]",
			},
		},
		"new storage version loses a field": {
			[]string{versions(alphaStored), versions(alpha, stable)},
			[]string{
				"warning:: storage version changed: v1alpha1 -> v1 [storage-version]",
				"breaking: v1 f.b: from v1alpha1, with no conversion webhook: field removed: string -> (none) [field-removed]",
			},
		},
		"a webhook converts to the new version": {
			[]string{versions(alphaStored), webhook + versions(alphaStored, versionWith("v1", "", hasA))},
			[]string{"warning:: reading objects now depends on a conversion webhook: None -> Webhook [conversion]"},
		},
		"webhook removed": {
			[]string{webhook + versions(alpha, stable), versions(alpha, stable)},
			[]string{
				"breaking:: conversion webhook removed while the versions differ: Webhook -> None [conversion]",
				"breaking: v1 f.b: from v1alpha1, with no conversion webhook: field removed: string -> (none) [field-removed]",
			},
		},
		"webhook moved": {
			[]string{webhook + v1(""), strings.Replace(webhook, "name: s", "name: t, port: 443", 1) + v1("")},
			[]string{"warning:: conversion webhook changed: s.ns:443/ -> t.ns:443/ [conversion]"},
		},
		"two differing versions, unchanged": {chain: []string{versions(alpha, stable), versions(alpha, stable)}},
		"two differing versions, and one more enum value": {
			[]string{
				versions(versionWith("v1alpha1", "", str+"enum: [a]"), versionWith("v1", storage, str+"enum: [a], description: d")),
				versions(versionWith("v1alpha1", "", str+"enum: [a, b]"), versionWith("v1", storage, str+"enum: [a]")),
			},
			[]string{`warning: v1 f: from v1alpha1, with no conversion webhook: enum value "b" removed: "a", "b" -> "a" [enum]`},
		},
		"pruning turned on is said once": {
			[]string{"preserveUnknownFields: true, " + v1(""), v1("")},
			[]string{"breaking: v1 .: unknown fields are now pruned: true -> false [preserve-unknown-fields]"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			var chain []Release
			for i, spec := range c.chain {
				chain = append(chain, widgets(t, string(rune('a'+i)), spec))
			}
			untouched := chain[0].CRDs[0].DeepCopy()
			if diff := cmp.Diff(strings.Join(c.want, "\n"), lines(Compare(chain...))); diff != "" {
				t.Error(diff)
			}
			if diff := cmp.Diff(untouched, chain[0].CRDs[0]); diff != "" {
				t.Errorf("Compare changed its argument:\n%s", diff)
			}
		})
	}
}

func TestRemovedAndRenamedCRDs(t *testing.T) {
	before, renamed := withField(t, str), withField(t, str)
	before.Name, renamed.Name, renamed.CRDs[0].Name = "1.0", "2.0", "ws.x.io"
	want := []Finding{
		{Severity: Breaking, Check: "names", CRD: "w.x.io", Message: "CRD renamed, which leaves its objects behind", Old: "w.x.io", New: "ws.x.io", From: "1.0", To: "2.0"},
		{Severity: Breaking, Check: "crd-removed", CRD: "ws.x.io", Message: "CRD removed", Old: "W", From: "2.0", To: "3.0"},
	}
	if diff := cmp.Diff(want, Compare(Release{}, before, renamed, Release{Name: "3.0"})); diff != "" {
		t.Error(diff)
	}
}

func TestClusterStatusNamesStoredVersions(t *testing.T) {
	live := widgets(t, "the cluster", versions("{name: v1beta1}", versionWith("v1", storage, str)))
	live.CRDs[0].Status.StoredVersions = []string{"v1beta1", "v1"}
	want := "breaking: v1beta1: version removed, but the cluster stored objects in it: stored -> (none) [stored-version-removed]"
	if got := lines(Compare(live, withField(t, str))); got != want {
		t.Errorf("got %s", got)
	}
}
