//go:build e2e

package e2e

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// rig is a user's shell: a working directory, and an environment in which kreg
// has a port, a state folder and a kubeconfig of its own.
type rig struct {
	port int
	// host is localhost:PORT, and container the registry's container.
	host, container string
	dir             string
	env             []string
	stdin           string
}

// newRig returns a rig whose registry has not been started.
func newRig(t *testing.T) *rig {
	t.Helper()
	return makeRig(t, t.Cleanup)
}

func makeRig(t *testing.T, cleanup func(func())) *rig {
	t.Helper()
	root := must(os.MkdirTemp(suite.dir, "rig-"))(t)
	port := freePort(t)
	r := &rig{port: port, host: fmt.Sprint("localhost:", port), container: fmt.Sprint("kreg-", port), dir: filepath.Join(root, "work")}
	r.env = append(slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "KREG_") }),
		"PATH="+filepath.Dir(suite.kreg)+string(os.PathListSeparator)+os.Getenv("PATH"),
		"KREG_HOST_PORT="+strconv.Itoa(port),
		"KREG_STATE_DIR="+filepath.Join(root, "state"),
		"KREG_NODE_IMAGE="+suite.nodeImage,
		"KUBECONFIG="+filepath.Join(root, "kubeconfig"))
	if err := os.Mkdir(r.dir, 0o755); err != nil {
		t.Fatal(err)
	}
	cleanup(func() { r.quietly(suite.kreg, "down", "--purge") })
	return r
}

var portsTaken atomic.Int32

func freePort(t *testing.T) int {
	t.Helper()
	first := must(strconv.Atoi(cmp.Or(os.Getenv("KREG_E2E_PORT"), "15001")))(t)
	for {
		port := first + int(portsTaken.Add(1)) - 1
		if listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port)); err == nil {
			listener.Close()
			// A stopped registry of the user's holds no port, and the clean-up would purge it.
			if exec.Command(suite.engine, "volume", "inspect", fmt.Sprintf("kreg-%d-data", port)).Run() != nil {
				return port
			}
		}
	}
}

// in returns the rig in another working directory.
func (r rig) in(dir string) *rig {
	r.dir = dir
	return &r
}

// with returns the rig with more NAME=VALUE variables.
func (r rig) with(env ...string) *rig {
	r.env = slices.Concat(r.env, env)
	return &r
}

// withKindProvider returns the rig in which plain kind uses the engine under test.
// kreg itself must find that engine unaided.
func (r *rig) withKindProvider() *rig {
	return r.with("KIND_EXPERIMENTAL_PROVIDER=" + suite.engine)
}

// withDocker returns the rig for a script that calls docker. On podman that is a
// link to podman, as the podman-docker package makes it.
func (r *rig) withDocker(t *testing.T) *rig {
	t.Helper()
	if !onPodman() {
		return r
	}
	dir := t.TempDir()
	must(0, os.Symlink(must(exec.LookPath("podman"))(t), filepath.Join(dir, "docker")))(t)
	return r.with("PATH=" + dir + string(os.PathListSeparator) + r.run(t, "printenv", "PATH"))
}

// input returns the rig with text as each command's standard input.
func (r rig) input(text string) *rig {
	r.stdin = text
	return &r
}

// write makes a file under the working directory, and returns its path.
func (r *rig) write(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(r.dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)); err != nil {
		t.Fatal(err)
	}
	return path
}

// result is how a command ended.
type result struct {
	stdout, stderr string
	code           int
}

func (r *rig) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.WaitDelay = r.dir, r.env, strings.NewReader(r.stdin), 10*time.Second
	return cmd
}

// attempt runs a program, and leaves its exit code to the caller.
func (r *rig) attempt(t *testing.T, program string, args ...string) result {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 15*time.Minute)
	defer cancel()
	cmd := r.command(ctx, program, args...)
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		t.Fatalf("%s: %v", cmd, err)
	}
	return result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// run runs a program that must succeed, and returns its trimmed output.
func (r *rig) run(t *testing.T, program string, args ...string) string {
	t.Helper()
	got := r.attempt(t, program, args...)
	if got.code != 0 {
		t.Fatalf("%s %s exited with %d\n%s%s", filepath.Base(program), strings.Join(args, " "), got.code, got.stdout, got.stderr)
	}
	return strings.TrimSpace(got.stdout)
}

// quietly runs a clean-up, whose failure no test can report.
func (r *rig) quietly(program string, args ...string) {
	if output, err := r.in(suite.dir).command(context.Background(), program, args...).CombinedOutput(); err != nil {
		fmt.Fprintf(os.Stderr, "cleaning up with %s %v: %v\n%s", program, args, err, output)
	}
}

// kreg runs kreg, which must succeed, and returns its trimmed output.
func (r *rig) kreg(t *testing.T, args ...string) string {
	t.Helper()
	return r.run(t, suite.kreg, args...)
}

// try runs kreg, and leaves its exit code to the caller.
func (r *rig) try(t *testing.T, args ...string) result {
	t.Helper()
	return r.attempt(t, suite.kreg, args...)
}

// fails runs kreg, which must exit with 1, and returns all that it printed.
func (r *rig) fails(t *testing.T, args ...string) string {
	t.Helper()
	got := r.try(t, args...)
	if got.code != 1 {
		t.Fatalf("kreg %s exited with %d, want 1\n%s%s", strings.Join(args, " "), got.code, got.stdout, got.stderr)
	}
	return got.stdout + got.stderr
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return value
}

// eventually polls until check returns nil, and ends the test with its last
// error after a few minutes.
func eventually(t *testing.T, check func() error) {
	t.Helper()
	deadline := time.Now().Add(4 * time.Minute)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
		time.Sleep(250 * time.Millisecond)
	}
}
