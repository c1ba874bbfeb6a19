//go:build unix

package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"sigs.k8s.io/yaml"
)

// unchangedBuild measures kreg build on 20 images that are up to date.
func (b *bench) unchangedBuild(ctx context.Context) error {
	if err := b.writeProject(); err != nil {
		return err
	}
	var builds, starts []time.Duration
	for range 1 + 5*b.rounds {
		start := time.Now()
		if err := b.Run(ctx, b.Kreg, "build", "--project", "project"); err != nil {
			return err
		}
		built := time.Now()
		if err := b.Run(ctx, b.Kreg, "version"); err != nil {
			return err
		}
		builds = append(builds, built.Sub(start))
		starts = append(starts, time.Since(built))
	}
	fmt.Printf("kreg build, 20 images: %d ms at first, %d ms with nothing changed (kreg version: %d ms)\n",
		builds[0].Milliseconds(), median(builds[1:]).Milliseconds(), median(starts).Milliseconds())
	return nil
}

// writeProject gives each image 20 files of 50 kB, on a base that the project also builds.
func (b *bench) writeProject() error {
	type image struct {
		Name  string            `json:"name"`
		Base  string            `json:"base,omitempty"`
		Files map[string]string `json:"files"`
	}
	var images []image
	for n := range 20 {
		dir := fmt.Sprint("fixture-", n)
		for file := range 20 {
			if err := b.writeRandom(filepath.Join("project", dir, fmt.Sprint(file)), 50_000); err != nil {
				return err
			}
		}
		images = append(images, image{Name: dir + ":dev", Files: map[string]string{"/" + dir: dir}})
		if n > 0 {
			images[n].Base = images[0].Name
		}
	}
	text, err := yaml.Marshal(map[string][]image{"images": images})
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(b.Dir, "project", "kreg.yaml"), text, 0o644)
}
