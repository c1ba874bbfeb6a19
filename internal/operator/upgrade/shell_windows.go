package upgrade

import (
	"context"
	"os/exec"
)

// shellCommand needs an sh, such as Git's, so that a plan means the same everywhere.
func shellCommand(ctx context.Context, command string) *exec.Cmd {
	return exec.CommandContext(ctx, "sh", "-ec", command)
}
