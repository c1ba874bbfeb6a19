package program

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/kreg-dev/kreg/internal/testing/expect"
)

// install puts a shell script first on PATH.
func install(t *testing.T, name, script string) {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("there is no sh")
	}
	dir := t.TempDir()
	expect.OK(t, os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+script), 0o755))
	t.Setenv("PATH", dir+string(os.PathListSeparator)+os.Getenv("PATH"))
}

func TestHelmsMessagesAreNotItsResult(t *testing.T) {
	install(t, "helm", "cat")
	install(t, "git", "cat")
	const (
		pulled     = "Pulled: localhost:5001/chart:1.0.0\nDigest: sha256:abc\n"
		underscore = "Pulled: localhost:5001/chart:1.0.0_b\nDigest: sha256:abc\n" +
			"localhost:5001/chart:1.0.0_b contains an underscore.\n\nOCI artifact references (e.g. tags) do not\n" +
			"[two more lines]\na plus (+) when pulling from a registry.\n"
		manifest = "---\nkind: ConfigMap\ndata:\n  note: |\n    when pulling from a registry.\n"
	)
	for printed, want := range map[string]string{
		manifest:                       manifest,
		pulled:                         "",
		pulled + manifest:              manifest,
		underscore + pulled + manifest: manifest,
		underscore + "name: chart\n":   "name: chart\n",
		manifest + "---\n" + pulled:    manifest + "---\n" + pulled,
	} {
		got, err := Command{Name: "helm", Args: []string{"template"}, Stdin: printed}.Output(t.Context())
		expect.OK(t, err)
		expect.Equal(t, "the result of "+printed, string(got), want)
	}
	got, err := Command{Name: "git", Args: []string{"show"}, Stdin: pulled}.Output(t.Context())
	expect.OK(t, err)
	expect.Equal(t, "another program's output", string(got), pulled)
}

func TestFailureHoldsWhatTheProgramSaid(t *testing.T) {
	install(t, "helm", `printf 'WARNING: old\nError: first\nError: no such chart\n' >&2; exit 1`)
	_, err := Output(t.Context(), "helm", "show")
	expect.Error(t, err)
	expect.Equal(t, "the error", err.Error(), "helm show: no such chart")

	_, err = Output(t.Context(), "kreg-no-such-program", "build")
	expect.Error(t, err, "kreg-no-such-program, which is not on PATH")
}

func TestHelmCannotBeSentToAnotherCluster(t *testing.T) {
	install(t, "helm", `echo "[$HELM_KUBECONTEXT$HELM_NAMESPACE$HELM_DEBUG]"`)
	t.Setenv("HELM_KUBECONTEXT", "production")
	t.Setenv("HELM_NAMESPACE", "default")
	t.Setenv("HELM_DEBUG", "kept")
	expect.Equal(t, "helm's variables", string(expect.Must(Output(t.Context(), "helm", "env"))), "[kept]\n")
}
