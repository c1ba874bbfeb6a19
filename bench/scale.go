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

// shape is how many images are spread over a store.
type shape string

const (
	manyTags         shape = "tags"
	manyRepositories shape = "repositories"
)

func (s shape) imageName(i int) (repo, tag string) {
	if s == manyTags {
		return "app", fmt.Sprint(i)
	}
	return fmt.Sprint("app", i), "1"
}

// scaleStore is the data directory behind one column of the scale table.
type scaleStore struct {
	shape  shape
	dir    string
	column int
	images int
	table  *table
}

// scale measures kreg alone: with no images, with a tenth of them and with all.
func (b *bench) scale(ctx context.Context) error {
	b.table.sizes = []int{0, b.manyImages / 10, b.manyImages}
	for _, s := range []shape{manyTags, manyRepositories} {
		stores, err := b.fillStores(ctx, s)
		if err != nil {
			return err
		}
		for range b.rounds {
			for _, store := range stores {
				if err := b.withServer(ctx, kreg, store.dir, "", store.walk); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (b *bench) fillStores(ctx context.Context, s shape) ([]scaleStore, error) {
	var stores []scaleStore
	for column, images := range b.table.sizes {
		dir, err := os.MkdirTemp(b.dir, string(s))
		if err != nil {
			return nil, err
		}
		store := scaleStore{shape: s, dir: dir, column: column, images: images, table: &b.table}
		if err := b.withServer(ctx, kreg, dir, "", store.fill); err != nil {
			return nil, err
		}
		stores = append(stores, store)
	}
	return stores, nil
}

func (s scaleStore) record(name string, figure float64) {
	s.table.addScale(string(s.shape)+": "+name, s.column, figure)
}

func (s scaleStore) fill(p *process) error {
	began := time.Now()
	err := inParallel(s.images, func(i int) error {
		repo, tag := s.shape.imageName(i)
		return p.pushImage(repo, tag, newImage(256))
	})
	s.record("push them, ms", milliseconds(time.Since(began)))
	return err
}

// walk does, on a process that has just started, everything whose cost could grow with the store.
func (s scaleStore) walk(p *process) error {
	s.record("start to first answer, ms", milliseconds(p.startup))
	list := "/v2/_catalog"
	if s.shape == manyTags && s.images > 0 {
		list = "/v2/app/tags/list"
	}
	for _, step := range []struct {
		name string
		work func() error
	}{
		{"first status", func() error { return p.get(api.StatusPath) }},
		{"first list", func() error { return p.get(list) }},
		{"read each manifest", func() error { return s.readManifests(p) }},
		{"images", func() error { return p.get(api.ImagesPath) }},
		{"prune", p.prune},
	} {
		if step.name == "images" {
			s.record("peak memory so far, MiB", p.peakMiB())
		}
		began := time.Now()
		if err := step.work(); err != nil {
			return err
		}
		s.record(step.name+", ms", milliseconds(time.Since(began)))
	}
	s.record("peak memory, MiB", p.peakMiB())
	return nil
}

func (s scaleStore) readManifests(p *process) error {
	return inParallel(s.images, func(i int) error {
		repo, tag := s.shape.imageName(i)
		return p.get("/v2/" + repo + "/manifests/" + tag)
	})
}

func (p *process) prune() error {
	body := strings.NewReader("{}")
	_, err := p.do(http.MethodPost, api.PrunePath, body, body.Size(), http.StatusOK)
	return err
}
