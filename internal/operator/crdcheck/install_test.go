package crdcheck

import (
	"strings"
	"testing"

	"github.com/kreg-dev/kreg/internal/testing/expect"
)

func TestCRDsThatAnAPIServerRefuses(t *testing.T) {
	withField := func(schema string) string { return widgetCRD("a") + "              b: " + schema + "\n" }
	for schema, want := range map[string]string{
		`{type: array, items: {type: string}, x-kubernetes-validations: [{rule: "self.all(a, self.exists_one(b, a == b))"}]}`: "spec.b: an API server refuses the CRD: x-kubernetes-validations[0].rule: Forbidden: estimated rule cost exceeds",
		`{type: array, items: {type: string, x-kubernetes-validations: [{rule: self.nothing}]}}`:                              "spec.b[*]: an API server refuses the CRD: x-kubernetes-validations[0].rule: Invalid value: compilation failed",
		`{type: integer, minimum: 1, default: 0}`:                                                                             "spec.b: an API server refuses the CRD: default: Invalid value: 0",
	} {
		inDir(t, map[string]string{"old.yaml": widgetCRD("a"), "new.yaml": withField(schema)})
		expect.Contains(t, check(t, Options{}, "old.yaml", "new.yaml"), "breaking: widgets.x.io v1 "+want, "[invalid-crd]")

		unchanged := check(t, Options{}, "new.yaml", "new.yaml")
		expect.Contains(t, unchanged, "warning: widgets.x.io v1 "+want, "refused the old one too")
		expect.Equal(t, "breaking findings in:\n"+unchanged, strings.Count(unchanged, "breaking:"), 0)
	}
}
