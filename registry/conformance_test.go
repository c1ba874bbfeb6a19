//go:build conformance

package registry_test

import (
	"os"
	"os/exec"
	"regexp"
	"testing"

	"github.com/kreg-dev/kreg/registry"
)

// TestConformance runs the program that `make conformance` installs.
func TestConformance(t *testing.T) {
	address, stop := serve(registry.Options{Offline: true})
	defer stop()
	cmd := exec.CommandContext(t.Context(), os.Getenv("KREG_CONFORMANCE"))
	cmd.Dir = t.TempDir()
	cmd.Env = append(os.Environ(),
		"OCI_REGISTRY="+address, "OCI_TLS=disabled", "OCI_VERSION=1.1",
		"OCI_REPO1=conformance/repo1", "OCI_REPO2=conformance/repo2",
		// Optional in the specification, and off by default.
		"OCI_API_BLOBS_UPLOAD_CANCEL=true",
	)
	output, err := cmd.CombinedOutput()
	// The program skips what a registry lacks, and still passes.
	summary := regexp.MustCompile(`OCI Conformance Result: Pass\n.*\n +Skip\.+: +0\n(.+\n)+`).Find(output)
	if err != nil || summary == nil {
		t.Fatalf("%s\nthe conformance program failed or skipped a check: %v", output, err)
	}
	t.Logf("%s", summary)
}
