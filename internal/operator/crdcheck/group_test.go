package crdcheck

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/operator/crd"
)

func TestManyFindingsAreGroupedToFitAScreen(t *testing.T) {
	result := &Result{}
	add := func(times int, f crd.Finding) {
		for i := range times {
			f.CRD, f.Version, f.Path = "w.x.io", "v2", fmt.Sprint("spec.f", i)
			result.Findings = append(result.Findings, Finding{Finding: f})
		}
	}
	add(2, crd.Finding{Severity: crd.Warning, Check: "default", Message: "default added", New: "1"})
	add(500, crd.Finding{Severity: crd.Breaking, Check: "type", SourceVersion: "v1", Message: "from v1, with no conversion webhook: type changed"})
	add(2, crd.Finding{Severity: crd.Breaking, Check: "cel-rule", Message: "CEL rule changed", Old: "a", New: "b"})
	add(1, crd.Finding{Severity: crd.Breaking, Check: "cel-rule", Message: "CEL rule changed", Old: "c", New: "d"})

	var grouped, all bytes.Buffer
	result.WriteText(&grouped)
	result.WriteAll(&all)
	expect.Equal(t, "all lines", strings.Count(all.String(), "\n"), 505)
	expect.Contains(t, grouped.String(), "breaking: 500 findings: v2 differs from v1, and there is no conversion webhook\n  w.x.io v2 spec.f0: type changed [type]\n",
		`  w.x.io v2 spec.f9: type changed [type] (and 490 more)
breaking: 2 findings: CEL rule changed: a -> b [cel-rule]
  w.x.io v2 spec.f0
  w.x.io v2 spec.f1
breaking: w.x.io v2 spec.f0: CEL rule changed: c -> d [cel-rule]
warning: 2 findings: default added [default]
  w.x.io v2 spec.f0: (none) -> 1
`)

	for i := range 100 {
		add(1, crd.Finding{Severity: crd.Breaking, Check: "enum", Message: fmt.Sprintf("enum value %d removed", i)})
	}
	grouped.Reset()
	result.WriteText(&grouped)
	expect.Contains(t, grouped.String(), "breaking: 100 findings [enum]\n  w.x.io v2 spec.f0: enum value 0 removed\n")
	if lines := strings.Count(grouped.String(), "\n"); lines > screenLines {
		t.Errorf("%d lines", lines)
	}
}
