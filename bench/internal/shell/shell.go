// Package shell runs a benchmark's commands against a registry, a state folder and
// a kubeconfig of its own.
package shell

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
)

// Shell is a temporary working directory, and the kreg to run in it.
type Shell struct {
	Dir, Kreg string
	Port      int
}

// New refuses a port that has a registry, since a benchmark purges its own.
// The caller removes Dir.
func New(ctx context.Context, kreg string, port int) (Shell, error) {
	program, err := filepath.Abs(kreg)
	if err != nil {
		return Shell{}, err
	}
	dir, err := os.MkdirTemp("", "kreg-bench-")
	if err != nil {
		return Shell{}, err
	}
	sh := Shell{Dir: dir, Kreg: program, Port: port}
	if sh.Run(ctx, sh.Kreg, "status") == nil {
		_ = os.RemoveAll(sh.Dir)
		const advice = "choose another with -port"
		return Shell{}, fmt.Errorf("a registry already runs on port %d, and the benchmark would purge it; %s", port, advice)
	}
	return sh, nil
}

// Command returns a command that has not been started.
func (sh Shell) Command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Dir = sh.Dir
	cmd.Env = append(os.Environ(), "KREG_HOST_PORT="+strconv.Itoa(sh.Port), "KREG_REGISTRY=",
		"KREG_STATE_DIR="+filepath.Join(sh.Dir, "state"), "KUBECONFIG="+filepath.Join(sh.Dir, "kubeconfig"))
	return cmd
}

// Run runs one command.
func (sh Shell) Run(ctx context.Context, args ...string) error {
	_, err := Output(sh.Command(ctx, args...))
	return err
}

// RunAll runs commands until one fails.
func (sh Shell) RunAll(ctx context.Context, commands ...[]string) error {
	for _, args := range commands {
		if err := sh.Run(ctx, args...); err != nil {
			return err
		}
	}
	return nil
}

// Output runs cmd. What it prints is the result, or else part of the error.
func Output(cmd *exec.Cmd) (string, error) {
	output, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, output)
	}
	return strings.TrimSpace(string(output)), nil
}
