package main

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/kreg-dev/kreg/internal/api"
)

// scale measures kreg alone: with no images, with a tenth of them and with all.
func (b *bench) scale(ctx context.Context) error {
	b.table.sizes = []int{0, b.manyImages / 10, b.manyImages}
	for _, shape := range []string{"tags", "repositories"} {
		name := func(i int) (repo, tag string) {
			if shape == "tags" {
				return "app", fmt.Sprint(i)
			}
			return fmt.Sprint("app", i), "1"
		}
		dirs := make([]string, len(b.table.sizes))
		for column := range dirs {
			var err error
			if dirs[column], err = os.MkdirTemp(b.dir, shape); err != nil {
				return err
			}
			if err := b.with(ctx, kreg, dirs[column], "", func(p *process) error { return b.fill(p, shape, column, name) }); err != nil {
				return err
			}
		}
		for range b.rounds {
			for column, dir := range dirs {
				if err := b.with(ctx, kreg, dir, "", func(p *process) error { return b.walk(p, shape, column, name) }); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

type namer func(i int) (repo, tag string)

func (b *bench) fill(p *process, shape string, column int, name namer) error {
	began := time.Now()
	err := inParallel(b.table.sizes[column], func(i int) error {
		repo, tag := name(i)
		return p.pushImage(repo, tag, newImage(256))
	})
	b.table.addScale(shape+": push them, ms", column, milliseconds(time.Since(began)))
	return err
}

// walk does, on a process that has just started, everything whose cost could grow with the store.
func (b *bench) walk(p *process, shape string, column int, name namer) error {
	b.table.addScale(shape+": start to first answer, ms", column, milliseconds(p.startup))
	count, list := b.table.sizes[column], "/v2/_catalog"
	if shape == "tags" && count > 0 {
		list = "/v2/app/tags/list"
	}
	for _, step := range []struct {
		name string
		work func() error
	}{
		{"first status", func() error { return p.get(api.StatusPath) }},
		{"first list", func() error { return p.get(list) }},
		{"read each manifest", func() error {
			return inParallel(count, func(i int) error {
				repo, tag := name(i)
				return p.get("/v2/" + repo + "/manifests/" + tag)
			})
		}},
		{"images", func() error { return p.get(api.ImagesPath) }},
		{"prune", func() error {
			_, err := p.do(http.MethodPost, api.PrunePath, strings.NewReader("{}"), 2, http.StatusOK)
			return err
		}},
	} {
		if step.name == "images" {
			b.table.addScale(shape+": peak memory so far, MiB", column, p.peakMiB())
		}
		began := time.Now()
		if err := step.work(); err != nil {
			return err
		}
		b.table.addScale(shape+": "+step.name+", ms", column, milliseconds(time.Since(began)))
	}
	b.table.addScale(shape+": peak memory, MiB", column, p.peakMiB())
	return nil
}
