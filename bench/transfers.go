package main

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
)

// inParallel calls do for 0 to n-1, four at a time.
func inParallel(n int, do func(i int) error) error {
	var group errgroup.Group
	group.SetLimit(4)
	for i := range n {
		group.Go(func() error { return do(i) })
	}
	return group.Wait()
}

// timed adds the time that work takes to the table.
func (b *bench) timed(name string, p *process, work func() error) error {
	began := time.Now()
	err := work()
	b.table.add(row{name, "ms", lower}, p.kind, milliseconds(time.Since(began)))
	return err
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

func (b *bench) smallPushes(ctx context.Context) error {
	// ext4 without a journal searches past inodes that were freed a moment ago, so
	// deleting one server's many files would slow the next.
	b.keepStores = true
	defer func() { b.keepStores = false }()
	images := make([]image, 200)
	for i := range images {
		images[i] = newSmallImage()
	}
	return b.interleave(ctx, allKinds(), "", func(p *process) error {
		b.table.add(row{"start to first answer", "ms", lower}, p.kind, milliseconds(p.startup))
		return b.timed("200 small images pushed", p, func() error {
			return inParallel(len(images), func(i int) error { return p.pushImage("small", fmt.Sprint(i), images[i]) })
		})
	})
}

func (b *bench) largeBlob(ctx context.Context) error {
	large := newBlob(b.largeSize)
	size := fmt.Sprintf("%d MiB", large.size>>20)
	return b.interleave(ctx, allKinds(), "", func(p *process) error {
		err := b.timed(size+" push by PATCH", p, func() error { return p.pushBlob("large", large) })
		if err != nil {
			return err
		}
		// One pull is over too soon to give a steady figure.
		for range 7 {
			err := b.timed(size+" pull", p, func() error {
				_, err := p.pullBlob(large.path("large"), large)
				return err
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// coldPull has the upstream itself in the bare column.
func (b *bench) coldPull(ctx context.Context) error {
	large := newBlob(b.largeSize)
	pull := func(p *process) error {
		return b.timed(fmt.Sprintf("cold %d MiB pull through the cache", large.size>>20), p, func() error {
			r, err := p.pullBlob(large.path("large")+"?ns="+upstreamHost, large)
			b.table.add(row{"first byte of that pull", "ms", lower}, p.kind, milliseconds(r.firstByte))
			return err
		})
	}
	return b.withFresh(ctx, bare, "", func(origin *process) error {
		if err := origin.pushBlob("large", large); err != nil {
			return err
		}
		return b.interleave(ctx, []kind{kreg, stockProxy}, "http://"+origin.addr, func(p *process) error {
			if p.kind == kreg {
				if err := pull(origin); err != nil {
					return err
				}
			}
			return pull(p)
		})
	})
}
