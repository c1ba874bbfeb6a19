// Package program runs the user's own helm, kustomize and git, and turns their
// failures into errors that hold what they said.
package program

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// Command is one run of a program. Args has at least the subcommand.
type Command struct {
	Name string
	Args []string
	Dir  string
	// Env is added to [Environ].
	Env   []string
	Stdin string
}

// Output runs a program in the working directory. See [Command.Output].
func Output(ctx context.Context, name string, args ...string) ([]byte, error) {
	return Command{Name: name, Args: args}.Output(ctx)
}

// Output returns the program's standard output, less any messages that helm
// prints before its result.
func (c Command) Output(ctx context.Context) ([]byte, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, c.Name, c.Args...)
	cmd.Dir = c.Dir
	cmd.Env = slices.Concat(Environ(), []string{"GIT_TERMINAL_PROMPT=0"}, c.Env)
	cmd.Stdin = strings.NewReader(c.Stdin)
	cmd.Stderr = &stderr
	cmd.WaitDelay = 2 * time.Second
	out, err := cmd.Output()
	if err != nil {
		return nil, c.explain(ctx, err, strings.TrimSpace(stderr.String()))
	}
	if c.Name == "helm" {
		return withoutHelmMessages(out), nil
	}
	return out, nil
}

// explain words the failure of a run.
func (c Command) explain(ctx context.Context, err error, stderr string) error {
	switch {
	case errors.Is(err, exec.ErrNotFound):
		return fmt.Errorf("this needs %s, which is not on PATH: install it", c.Name)
	case ctx.Err() != nil:
		return fmt.Errorf("%s %s did not finish: %w", c.Name, c.Args[0], ctx.Err())
	case stderr != "":
		return fmt.Errorf("%s %s: %s", c.Name, c.Args[0], lastHelmError(stderr))
	default:
		return fmt.Errorf("%s %s: %w", c.Name, c.Args[0], err)
	}
}

// Environ returns kreg's environment, less the variables that would send helm
// to another cluster than that of its kubeconfig.
func Environ() []string {
	return slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "HELM_KUBE") || strings.HasPrefix(variable, "HELM_NAMESPACE=")
	})
}
