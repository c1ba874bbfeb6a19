package crdcheck

import (
	"strings"
	"testing"

	"github.com/kreg-dev/kreg/internal/testing/expect"
)

func TestGitHubAnnotations(t *testing.T) {
	inDir(t, map[string]string{
		"old.yaml":    widgetCRD("a", "b", "c") + "---\n" + crdOf("Thing", "x.io", "a"),
		"new,er.yaml": widget + "---\n" + widgetCRD("a") + "              c: {type: string, pattern: \"%\\n::stop\"}\n",
	})
	result, err := Run(t.Context(), Options{Releases: []string{"old.yaml", "new,er.yaml"}})
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	result.WriteGitHub(&out, "")
	const title = "title=CRD upgrade from old.yaml to new%2Cer.yaml::"
	expect.Equal(t, "the output", out.String(), "::error "+title+"breaking: things.x.io: CRD removed: Thing -> (none) [crd-removed]\n"+
		"::error file=new%2Cer.yaml,line=20,"+title+fieldGone+
		"::error file=new%2Cer.yaml,line=22,"+title+`breaking: widgets.x.io v1 spec.c: pattern added: (none) -> %25\n::stop [pattern]`+"\n")
}
