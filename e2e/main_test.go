//go:build e2e

// Package e2e runs the real kreg binary against a real engine and real kind
// clusters. It needs docker or podman, kind and kubectl on PATH, and the node
// images in the engine.
//
// It needs no network: every upstream is a mock on the kind network.
//
//	KREG_E2E_NODE_IMAGE      the node image; empty for kind's default
//	KREG_E2E_OLD_NODE_IMAGE  a node image with containerd 1.6
//	KREG_E2E_FULL            set to run the slowest cases too
//	KREG_E2E_PORT            the first port that tests use; 15001 by default
//	KREG_E2E_NAME            the prefix of clusters and containers; kreg-e2e-PID by default
//	KREG_E2E_BINARY          a kreg to test, in place of building one
//	KREG_E2E_TESTPROG        a build of ./testprog for Linux, likewise
//	KREG_E2E_RELEASED        the first release's kreg, as `make released` builds it
package e2e

import (
	"cmp"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"

	"sigs.k8s.io/kind/pkg/apis/config/defaults"
)

// suite is what all tests of a run share.
var suite struct {
	dir                     string
	kreg                    string // the binary under test
	testprog                string
	engine                  string // its command line: docker or podman
	nodeImage, oldNodeImage string
	serial                  atomic.Int32
	cleanups                []func()
}

func TestMain(m *testing.M) {
	code, err := runSuite(m)
	if err != nil {
		log.Fatal(err)
	}
	os.Exit(code)
}

func runSuite(m *testing.M) (code int, err error) {
	e, err := connectEngine()
	if err != nil {
		return 0, err
	}
	suite.engine = e.Program()
	for _, tool := range []string{suite.engine, "kind", "kubectl"} {
		if _, err := exec.LookPath(tool); err != nil {
			return 0, fmt.Errorf("the e2e tests need %s: %w", tool, err)
		}
	}
	defer func() {
		for _, cleanup := range slices.Backward(suite.cleanups) {
			cleanup()
		}
	}()
	if suite.nodeImage, err = adoptNodeImage(cmp.Or(os.Getenv("KREG_E2E_NODE_IMAGE"), defaults.Image)); err != nil {
		return 0, err
	}
	if old := os.Getenv("KREG_E2E_OLD_NODE_IMAGE"); old != "" {
		if suite.oldNodeImage, err = adoptNodeImage(old); err != nil {
			return 0, err
		}
	}
	if suite.dir, err = os.MkdirTemp("", "kreg-e2e-"); err != nil {
		return 0, err
	}
	suite.cleanups = append(suite.cleanups, func() { os.RemoveAll(suite.dir) })
	if suite.kreg, err = program("KREG_E2E_BINARY", "kreg", ".."); err != nil {
		return 0, err
	}
	if suite.testprog, err = program("KREG_E2E_TESTPROG", "testprog", "./testprog", "GOOS=linux"); err != nil {
		return 0, err
	}
	return m.Run(), nil
}

// adoptNodeImage gives an image of the engine a name that no registry has, so
// that kreg takes it for a local build and asks no upstream about it.
func adoptNodeImage(image string) (string, error) {
	name := "localhost/kreg-e2e/node:" + unique()
	if output, err := exec.Command(suite.engine, "tag", image, name).CombinedOutput(); err != nil {
		return "", fmt.Errorf("the e2e tests pull nothing, so run `%s pull %s` first: %s", suite.engine, image, output)
	}
	suite.cleanups = append(suite.cleanups, func() {
		if output, err := exec.Command(suite.engine, "rmi", "--no-prune", name).CombinedOutput(); err != nil {
			log.Printf("%s is left: %s", name, output)
		}
	})
	return name, nil
}

// program returns the path that a variable gives, or else builds pkg.
func program(variable, name, pkg string, env ...string) (string, error) {
	if path := os.Getenv(variable); path != "" {
		return path, nil
	}
	path := filepath.Join(suite.dir, "bin", name)
	return path, goBuild(path, pkg, env...)
}

func onPodman() bool { return suite.engine == "podman" }

// containerDomain is what the engine's DNS accepts after the name of a container on the kind network.
func containerDomain() string {
	if onPodman() {
		return ".dns.podman"
	}
	return ".kind"
}

func goBuild(out, pkg string, env ...string) error {
	cmd := exec.Command("go", "build", "-ldflags=-s -w", "-o", out, pkg)
	cmd.Env = append(os.Environ(), env...)
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("building %s: %w\n%s", pkg, err, output)
	}
	return nil
}

// full marks a test as one of the slowest, which only `make e2e-full` runs.
func full(t *testing.T) {
	t.Helper()
	if os.Getenv("KREG_E2E_FULL") == "" {
		t.Skip("runs in make e2e-full")
	}
}

// unique returns a name that no other test of this run has.
func unique() string {
	return fmt.Sprintf("%s-%d", cmp.Or(os.Getenv("KREG_E2E_NAME"), fmt.Sprint("kreg-e2e-", os.Getpid())), suite.serial.Add(1))
}

// repoPath returns the absolute path of a file of the repository.
func repoPath(t *testing.T, elements ...string) string {
	t.Helper()
	return must(filepath.Abs(filepath.Join(append([]string{".."}, elements...)...)))(t)
}

// must ends the test unless a call succeeded: must(os.ReadFile(path))(t).
func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}
