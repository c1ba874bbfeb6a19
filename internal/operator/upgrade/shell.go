package upgrade

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kreg-dev/kreg/internal/host/program"
)

func (r *pathRun) runBefore(ctx context.Context, hop int) error {
	return r.shell(ctx, hop, r.chain[hop].spec.Before...)
}

// runAfter lets the user's commands change the samples.
func (r *pathRun) runAfter(ctx context.Context, hop int) error {
	if err := r.shell(ctx, hop, r.chain[hop].spec.After...); err != nil {
		return err
	}
	return r.rememberSamples(ctx)
}

// shell runs the user's commands in the plan's directory, against the path's cluster.
func (r *pathRun) shell(ctx context.Context, hop int, commands ...string) error {
	for _, command := range commands {
		if err := r.runCommand(ctx, hop, command); err != nil {
			return err
		}
	}
	return nil
}

func (r *pathRun) runCommand(ctx context.Context, hop int, command string) error {
	var output tail
	cmd := shellCommand(ctx, command)
	cmd.Dir = r.Plan.Dir
	cmd.Env = r.environment(hop)
	cmd.Stdout = &output
	cmd.Stderr = &output
	cmd.WaitDelay = time.Second
	err := cmd.Run()

	headline, _, _ := strings.Cut(strings.TrimSpace(command), "\n")
	r.Log.Debugf("ran `%s`%s", headline, output)
	switch {
	case err == nil, errors.Is(err, exec.ErrWaitDelay): // It may leave a port-forward running.
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("`%s` did not finish in time%s", headline, output)
	default:
		return fmt.Errorf("`%s` failed: %w%s", headline, err, output)
	}
}

func (r *pathRun) environment(hop int) []string {
	from := ""
	if hop > 0 {
		from = r.chain[hop-1].Version
	}
	// kubectl trusts its list of kinds for hours, and each hop changes them.
	cache := filepath.Join(r.dir, fmt.Sprint("cache-", r.index, "-", r.deployed))
	return append(slices.Concat(program.Environ(), r.Env),
		"KUBECONFIG="+r.kubeconfig,
		"KUBECACHEDIR="+cache,
		"KREG_UPGRADE_NAMESPACE="+r.Plan.Namespace,
		"KREG_UPGRADE_RELEASE="+r.chain[hop].spec.Name,
		"KREG_UPGRADE_VERSION="+r.chain[hop].Version,
		"KREG_UPGRADE_FROM_VERSION="+from)
}

// tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	const kept = 4096
	*t = append(*t, p...)
	*t = (*t)[max(0, len(*t)-kept):]
	return len(p), nil
}

// String starts each line with a line break, to follow a message.
func (t tail) String() string {
	var text strings.Builder
	for line := range strings.Lines(strings.ToValidUTF8(string(t), "")) {
		text.WriteString("\n  | " + strings.TrimRight(line, "\r\n"))
	}
	return text.String()
}
