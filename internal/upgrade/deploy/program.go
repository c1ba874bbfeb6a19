package deploy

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

	"github.com/sirupsen/logrus"
)

// Environ returns kreg's environment, less the variables that would send helm
// to another cluster than that of its kubeconfig.
func Environ() []string {
	return slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "HELM_KUBE") || strings.HasPrefix(variable, "HELM_NAMESPACE=")
	})
}

// run runs one of the user's programs, and returns its standard output.
func run(ctx context.Context, log logrus.FieldLogger, program string, args ...string) ([]byte, error) {
	log.Debugf("running %s %s", program, args[0])
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env, cmd.Stderr, cmd.WaitDelay = append(Environ(), "GIT_TERMINAL_PROMPT=0"), &stderr, 2*time.Second
	out, err := cmd.Output()
	switch said := strings.TrimSpace(stderr.String()); {
	case err == nil:
		return out, nil
	case errors.Is(err, exec.ErrNotFound):
		return nil, fmt.Errorf("this needs %s, which is not on PATH: install it", program)
	case ctx.Err() != nil:
		return nil, fmt.Errorf("%s %s did not finish: %w", program, args[0], ctx.Err())
	case said != "":
		// What comes before Helm's last error is warnings, and that error again.
		if at := strings.LastIndex("\n"+said, "\nError: "); at >= 0 {
			said = said[at+len("Error: "):]
		}
		return nil, fmt.Errorf("%s %s: %s", program, args[0], said)
	default:
		return nil, fmt.Errorf("%s %s: %w", program, args[0], err)
	}
}
