package project

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/kreg-dev/kreg/internal/testing/expect"
)

func TestACommandLineInAStringIsWarnedOf(t *testing.T) {
	dir := expect.Files(t, t.TempDir(), map[string]string{ConfigFile: `images:
- {name: a, base: b, entrypoint: /app --say 'a b', cmd: serve}
- {name: c, base: b, entrypoint: [/my app]}
`})
	p := expect.Must(Load(dir, os.LookupEnv))
	want := filepath.Join(dir, ConfigFile) + `:2: images[0].entrypoint: "/app --say 'a b'" is one argument, spaces included; ` +
		`for several, write ["/app", "--say", "a b"]`
	expect.Equal(t, "the warnings of a string", p.Images[0].Warnings, []string{want})
	expect.Equal(t, "the warnings of a list", len(p.Images[1].Warnings), 0)
}
