//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"syscall"
)

// memory measures the peak of kreg load with a 2 GB layer, read each way.
func (b *bench) memory(ctx context.Context) (err error) {
	defer func() { err = errors.Join(err, b.removeImages()) }()
	image := b.name + ":large"
	if err := b.addLayer(ctx, image, b.base, 2000*megabyte); err != nil {
		return err
	}
	for _, way := range []struct{ name, alwaysSave string }{{"kreg load", ""}, {"kreg load, by docker save", "1"}} {
		for _, empty := range [][]string{{b.kreg, "down", "--purge"}, {b.kreg, "up"}} {
			if err := b.run(ctx, empty...); err != nil {
				return err
			}
		}
		cmd := b.command(ctx, b.kreg, "load", image)
		cmd.Env = append(cmd.Env, "KREG_ALWAYS_SAVE="+way.alwaysSave)
		if err := wait(cmd); err != nil {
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
