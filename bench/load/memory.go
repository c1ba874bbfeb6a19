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

// memory measures the peak of kreg load with a 2 GB layer.
func (b *bench) memory(ctx context.Context) (err error) {
	defer func() { err = errors.Join(err, b.removeImages()) }()
	image := b.name + ":large"
	if err := b.addLayer(ctx, image, b.base, 2000*megabyte); err != nil {
		return err
	}
	cmd := b.Command(ctx, b.Kreg, "load", image)
	if _, err := shell.Output(cmd); err != nil {
		return err
	}
	peak := cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss
	if runtime.GOOS == "darwin" {
		peak /= 1024 // It counts bytes there, and KiB elsewhere.
	}
	fmt.Printf("kreg load, 2 GB: peak memory %d MiB\n", peak/1024)
	return nil
}
