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

// Output returns the program's standard output.
func (c Command) Output(ctx context.Context) ([]byte, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, c.Name, c.Args...)
	cmd.Dir, cmd.Stdin, cmd.Stderr, cmd.WaitDelay = c.Dir, strings.NewReader(c.Stdin), &stderr, 2*time.Second
	cmd.Env = slices.Concat(Environ(), []string{"GIT_TERMINAL_PROMPT=0"}, c.Env)
	out, err := cmd.Output()
	switch said := strings.TrimSpace(stderr.String()); {
	case err == nil:
		return out, nil
	case errors.Is(err, exec.ErrNotFound):
		return nil, fmt.Errorf("this needs %s, which is not on PATH: install it", c.Name)
	case ctx.Err() != nil:
		return nil, fmt.Errorf("%s %s did not finish: %w", c.Name, c.Args[0], ctx.Err())
	case said != "":
		// What comes before Helm's last error is warnings, and that error again.
		if at := strings.LastIndex("\n"+said, "\nError: "); at >= 0 {
			said = said[at+len("Error: "):]
		}
		return nil, fmt.Errorf("%s %s: %s", c.Name, c.Args[0], said)
	default:
		return nil, fmt.Errorf("%s %s: %w", c.Name, c.Args[0], err)
	}
}

// Environ returns kreg's environment, less the variables that would send helm
// to another cluster than that of its kubeconfig.
func Environ() []string {
	return slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "HELM_KUBE") || strings.HasPrefix(variable, "HELM_NAMESPACE=")
	})
}
