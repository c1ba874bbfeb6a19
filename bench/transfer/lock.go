package main

import (
	"context"
	"errors"

	"github.com/kreg-dev/kreg/bench/internal/shell"
)

// largeLock measures the commands that go through a whole lock. Its content is small and near, so that only the
// count matters.
func (b bench) largeLock(ctx context.Context, sh shell.Shell) error {
	return b.compareSizes("Images in the lock, with twice as many files", 50, func(g *growth, images int) error {
		o, err := startOrigin(sh.Dir, link{})
		if err != nil {
			return err
		}
		defer o.Close()
		for range images {
			if err := errors.Join(o.addImage(8*kib, 8*kib), o.addFile(8*kib), o.addFile(8*kib)); err != nil {
				return err
			}
		}
		if err := o.writeLock(ctx, sh.Dir); err != nil {
			return err
		}
		peak, err := withDaemon(ctx, sh, func() error {
			return g.runAll(ctx, sh, "pull", "lock --check", "run --offline true", "export all.tar")
		})
		g.add("peak memory of the daemon, MiB", peak)
		return err
	})
}
