//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"syscall"

	"github.com/kreg-dev/kreg/bench/internal/shell"
)

// memory measures the peak of kreg load with a 2 GB layer, read each way.
func (b *bench) memory(ctx context.Context) (err error) {
	defer func() { err = errors.Join(err, b.removeImages()) }()
	image := b.name + ":large"
	if err := b.addLayer(ctx, image, b.base, 2000*megabyte); err != nil {
		return err
	}
	for _, way := range []struct{ name, alwaysSave string }{{"kreg load", ""}, {"kreg load, by docker save", "1"}} {
		if err := b.RunAll(ctx, []string{b.Kreg, "down", "--purge"}, []string{b.Kreg, "up"}); err != nil {
			return err
		}
		cmd := b.Command(ctx, b.Kreg, "load", image)
		cmd.Env = append(cmd.Env, "KREG_ALWAYS_SAVE="+way.alwaysSave)
		if _, err := shell.Output(cmd); err != nil {
			return err
		}
		peak := cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss
		if runtime.GOOS == "darwin" {
			peak /= 1024 // It counts bytes there, and KiB elsewhere.
		}
		fmt.Printf("%s, 2 GB: peak memory %d MiB\n", way.name, peak/1024)
	}
	return nil
}
