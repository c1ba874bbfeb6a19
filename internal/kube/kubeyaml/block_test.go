package kubeyaml

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/kreg-dev/kreg/internal/testing/corpus"
)

const generated = `# A comment
---
kind: CustomResourceDefinition
metadata:
  creationTimestamp: null
  annotations:
    example.com/version: v0.18.0
spec:
  versions:
  - name: v1
    served: true
    subresources:
      status: {}
    description: |-
      Two paragraphs: # with marks

        and indentation
    plain: folded over
      two lines
    quoted: 'it''s: also
      folded'
    enum:
      - "5"
      - 0644
      - on
      - 12
---
---
empty:
`

// agree fails if the fast path takes data and reads it differently from the library.
func agree(t interface{ Fatalf(string, ...any) }, data string) (taken bool) {
	got, taken := blockDocuments([]byte(data), "f")
	if !taken {
		return false
	}
	want, err := libraryDocuments([]byte(data), "f")
	treeLine := cmp.Transformer("line", func(tree syntaxTree) int {
		node, _ := tree()
		return node.Line
	})
	if diff := cmp.Diff(want, got, cmp.AllowUnexported(Document{}), treeLine); err != nil || diff != "" {
		t.Fatalf("%.400q: %v\n%s", data, err, diff)
	}
	return true
}

func FuzzBlockDocuments(f *testing.F) {
	f.Add(generated)
	f.Add("a:\n- - b\n-   c: >\n     d\n\n    e: &x [1]\nf: !!str 5\n")
	f.Fuzz(func(t *testing.T, data string) { agree(t, data) })
}

func TestBlockDocumentsAgreeWithTheLibrary(t *testing.T) {
	if !agree(t, generated) || !agree(t, strings.ReplaceAll(generated, "\n", "\r\n")) {
		t.Error("the fast path declined generated YAML")
	}
	margin := rapid.SampledFrom([]string{"", "", " ", "  ", "  ", "    "})
	lead := rapid.SampledFrom([]string{"a: ", "a: ", "b:", "b:", "- ", "- c: ", "", ""})
	value := rapid.SampledFrom([]string{
		"", "", "x", "x y ", "x: y", "x #y", "#", "|-", "|", "|+", ">-", "'q", "q'", "'", "''", "'a''b'", "'a'b'", `""`, "{}", "[", "]", "1", "01", "1e3",
		"true", "True", "No", "~", "&a", "&a x", "*a", "!!str", "---", "...", "- x", "? x", "é", "x:", "-",
	})
	rapid.Check(t, func(t *rapid.T) {
		var data string
		for range rapid.IntRange(1, 6).Draw(t, "lines") {
			data += margin.Draw(t, "margin") + lead.Draw(t, "lead") + value.Draw(t, "value") + "\n"
			agree(t, data)
			agree(t, "r:\n"+data)
		}
	})
}

func TestBlockDocumentsOnCorpus(t *testing.T) {
	var files, taken int
	err := filepath.WalkDir(corpus.Glob(t, ".")[0], func(name string, _ fs.DirEntry, err error) error {
		if err != nil || !HasExtension(name) {
			return err
		}
		data, err := os.ReadFile(name)
		if files++; agree(t, string(data)) {
			taken++
		}
		return err
	})
	t.Logf("the fast path took %d of %d files", taken, files)
	if err != nil || taken <= files/2 {
		t.Errorf("too few, or %v", err)
	}
}
