package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/kreg-dev/kreg/bench/internal/shell"
	"github.com/kreg-dev/kreg/internal/api/client"
)

// withDaemon runs kreg on an empty store while use runs. It returns the daemon's peak memory in MiB.
func withDaemon(ctx context.Context, sh shell.Shell, use func() error) (float64, error) {
	data, err := os.MkdirTemp(sh.Dir, "data")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(data)
	cmd := sh.Command(ctx, sh.Kreg, "serve", "--data-dir", data)
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	defer func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}()
	if err := awaitDaemon(ctx, sh.Port); err != nil {
		return 0, err
	}
	if err := use(); err != nil {
		return 0, err
	}
	return peakMiB(cmd.Process.Pid), nil
}

func awaitDaemon(ctx context.Context, port int) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for ctx.Err() == nil {
		if _, err := client.Local(port).Status(ctx); err == nil {
			return nil
		}
		time.Sleep(10 * time.Millisecond)
	}
	return errors.New("`kreg serve` does not answer")
}

// peakMiB returns the most memory that a running process has had resident, or 0 outside Linux.
func peakMiB(pid int) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kib float64
	_, _ = fmt.Sscan(rest, &kib)
	return kib / 1024
}
