//go:build e2e

package e2e

import (
	"bufio"
	"os"
	"strings"
	"testing"
)

func TestInterruptedCreateLeavesNothing(t *testing.T) {
	full(t)
	r := newRig(t)
	c := r.reserveCluster(t.Cleanup)
	cmd := r.command(t.Context(), suite.kreg, "cluster", "create", "--name", c.name)
	lines := bufio.NewScanner(must(cmd.StderrPipe())(t))
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	var last string
	for lines.Scan() {
		if last = lines.Text(); strings.Contains(last, "• Starting control-plane") {
			if err := cmd.Process.Signal(os.Interrupt); err != nil {
				t.Error(err)
			}
		}
	}
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 1 || !strings.Contains(last, "interrupted") {
		t.Errorf("create ended with %v and %q", err, last)
	}
	if left := r.run(t, suite.engine, "ps", "-aq", "--filter", "label=io.x-k8s.kind.cluster="+c.name); left != "" {
		t.Errorf("containers are left: %s", left)
	}
}
