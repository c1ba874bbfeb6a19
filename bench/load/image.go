//go:build unix

package main

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	mathrand "math/rand/v2"
	"os"
	"path/filepath"
)

const megabyte = 1_000_000

// writeRandom makes a file that no layer has had before. Random bytes are the
// case that gzip gets through fastest, which favours docker push.
func (b *bench) writeRandom(name string, size int64) error {
	path := filepath.Join(b.Dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	var seed [32]byte
	_, _ = rand.Read(seed[:]) // It never fails.
	_, writeErr := io.CopyN(f, mathrand.NewChaCha8(seed), size)
	closeErr := f.Close()
	return errors.Join(writeErr, closeErr)
}

// addLayer builds tag in the engine: parent, and one new layer of this size.
func (b *bench) addLayer(ctx context.Context, tag, parent string, size int64) error {
	defer os.RemoveAll(filepath.Join(b.Dir, "context"))
	if err := b.writeRandom("context/data/"+rand.Text(), size); err != nil {
		return err
	}
	dockerfile := "FROM " + parent + "\nCOPY data /data\nLABEL dev.kreg.bench=" + b.name + "\n"
	if err := os.WriteFile(filepath.Join(b.Dir, "context", "Dockerfile"), []byte(dockerfile), 0o644); err != nil {
		return err
	}
	if err := b.Run(ctx, b.engine, "build", "--tag", tag, "context"); err != nil {
		return err
	}
	// Otherwise the disk is still busy with the build when the clock starts.
	return b.Run(ctx, "sync")
}

// removeImages removes what addLayer built.
func (b *bench) removeImages() error {
	filter := "label=dev.kreg.bench=" + b.name
	return b.Run(context.Background(), b.engine, "image", "prune", "--all", "--force", "--filter", filter)
}
