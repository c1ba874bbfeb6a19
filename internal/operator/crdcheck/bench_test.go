package crdcheck

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/kreg-dev/kreg/internal/testing/expect"
)

const benchCRDs = 100

// largeCRD returns about 200 kB in the style of controller-gen: 750 described
// fields, three levels deep. Releases differ in a bound.
func largeCRD(index, release int) string {
	var b strings.Builder
	b.WriteString(crdOf(fmt.Sprintf("Kind%d", index), "x.io"))
	var fields func(indent string, depth int)
	fields = func(indent string, depth int) {
		line := func(format string, args ...any) { fmt.Fprintf(&b, indent+format+"\n", args...) }
		for i := range []int{8, 9, 9}[depth] {
			line("field%d:", i)
			line("  description: |-")
			line("    Field %d of kind %d selects the pods that this rule applies to.", i, index)
			line("    When it is empty, the rule applies to every pod.")
			switch {
			case depth == 0:
				line("  maxLength: %d", 64-release*(index%2)*(i/7))
				line("  type: string")
			case i%2 == 0:
				line("  properties:")
				fields(indent+"    ", depth-1)
				line("  type: object")
			default:
				line("  items:")
				line("    properties:")
				fields(indent+"      ", depth-1)
				line("    type: object")
				line("  type: array")
			}
		}
	}
	fields("              ", 2)
	return strings.Replace(b.String(), "maxLength: 64", fmt.Sprint("maxLength: ", 64+release), 1)
}

// BenchmarkLargeCRDs checks two releases of 100 large CRDs, all changed, from
// files. Its peer only parses the same files, as Kubernetes' tools do.
func BenchmarkLargeCRDs(b *testing.B) {
	dirs := []string{b.TempDir(), b.TempDir()}
	files := map[string]string{}
	var size int64
	for release, dir := range dirs {
		for i := range benchCRDs {
			text := largeCRD(i, release)
			files[filepath.Join(dir, fmt.Sprint(i, ".yaml"))] = text
			size += int64(len(text))
		}
	}
	expect.Files(b, "", files)

	b.Run("kreg", func(b *testing.B) {
		b.SetBytes(size)
		for b.Loop() {
			result, err := Run(b.Context(), Options{Releases: dirs, Log: expect.Silence()})
			if err != nil || result.CRDs != benchCRDs || result.Breaking != benchCRDs/2*81 {
				b.Fatal(err, result.Summary())
			}
		}
	})
	b.Run("sigs-yaml-parse-only", func(b *testing.B) {
		b.SetBytes(size)
		for b.Loop() {
			for name := range files {
				data, err := os.ReadFile(name)
				if err == nil {
					err = yaml.Unmarshal(data, new(definition))
				}
				if err != nil {
					b.Fatal(err)
				}
			}
		}
	})
}
