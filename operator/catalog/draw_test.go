package catalog_test

import (
	"strings"
	"testing"

	"github.com/kreg-dev/kreg/operator/catalog"
)

func TestGraphKeepsNamesAsText(t *testing.T) {
	graphs := read(t, edit("name: stable", `name: "x\"]\n<b>end"`)).Graphs()
	if got, want := catalog.Mermaid(graphs), `subgraph c0["demo, channel x#34;#93;#10;#60;b#62;end"]`; !strings.Contains(got, want) {
		t.Errorf("want %s in:\n%s", want, got)
	}
	if got, want := graphs[0].String(), `"demo, channel x\"]\n<b>end"`; !strings.HasPrefix(got, want) {
		t.Errorf("want %s in:\n%s", want, got)
	}
}
