package crdcheck

import (
	"strings"
	"testing"

	"github.com/kreg-dev/kreg/internal/testing/expect"
)

func TestTheNewestSamplesBreakNoChainThatOnlyLoosens(t *testing.T) {
	withEnum := func(values string) string {
		return strings.Replace(widgetCRD("b"), "{type: string}", "{type: string, enum: ["+values+"]}", 1)
	}
	other := crdOf("Thing", "x.io", "a")
	for name, chain := range map[string][3]string{
		"an enum grows":           {withEnum("v"), withEnum("v, w"), withEnum("v, w, x")},
		"a field comes and grows": {widgetCRD("a"), withEnum("v") + "              a: {type: string}", widgetCRD("a", "b")},
		"a CRD comes and grows":   {other, other + "---\n" + widgetCRD("a"), other + "---\n" + widgetCRD("a", "b")},
	} {
		t.Run(name, func(t *testing.T) {
			inDir(t, map[string]string{"1.yaml": chain[0], "2.yaml": chain[1], "3.yaml": chain[2], "sample.yaml": widget})
			got := check(t, Options{Objects: []string{"sample.yaml"}}, "1.yaml", "2.yaml", "3.yaml")
			expect.Contains(t, got, "warning: widgets.x.io v1 shop/w spec.b")
			expect.Equal(t, "breaking findings in:\n"+got, strings.Count(got, "breaking:"), 0)
		})
	}
}
