package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/kreg-dev/kreg/bench/internal/shell"
	"github.com/kreg-dev/kreg/internal/api/client"
)

// The archive has images of 100 MB, in layers of these sizes.
var archiveLayers = []int{70e6, 25e6, 4e6, 1e6}

// The peers read and write each byte once, and hash it in a process of its own.
const (
	tarExport = "tar -C layout -cf - . | tee peer.tar | sha256sum"
	tarImport = "mkdir peer && tee >(sha256sum) <kreg.tar | tar -C peer -xf -"
)

// archive measures export and import beside tar with sha256sum.
func (b bench) archive(ctx context.Context, sh shell.Shell) error {
	var exports, imports comparison
	exportPeak, err := withDaemon(ctx, sh, func() error { return b.exportRounds(ctx, sh, &exports) })
	if err != nil {
		return err
	}
	importPeak := 0.0
	for range b.rounds {
		if err := timeScript(ctx, sh, &imports.peer, tarImport, "peer"); err != nil {
			return err
		}
		peak, err := withDaemon(ctx, sh, func() error {
			return timeCommand(ctx, sh, &imports.kreg, sh.Kreg, "import", "kreg.tar")
		})
		if err != nil {
			return err
		}
		importPeak = max(importPeak, peak)
	}
	exports.print(fmt.Sprintf("export of %d MB", 100*b.archiveImages), exportPeak)
	imports.print(fmt.Sprintf("import of %d MB", 100*b.archiveImages), importPeak)
	return nil
}

// exportRounds leaves an export in kreg.tar.
func (b bench) exportRounds(ctx context.Context, sh shell.Shell, exports *comparison) error {
	if err := pushRandomImages(ctx, client.Local(sh.Port), b.archiveImages); err != nil {
		return err
	}
	export := []string{sh.Kreg, "export", "kreg.tar"}
	err := sh.RunAll(ctx, export, []string{"mkdir", "layout"}, []string{"tar", "-C", "layout", "-xf", "kreg.tar"})
	if err != nil {
		return err
	}
	for range b.rounds {
		if err := os.Remove(filepath.Join(sh.Dir, "kreg.tar")); err != nil {
			return err
		}
		if err := timeScript(ctx, sh, &exports.peer, tarExport, "peer.tar"); err != nil {
			return err
		}
		if err := timeCommand(ctx, sh, &exports.kreg, export...); err != nil {
			return err
		}
	}
	return os.RemoveAll(filepath.Join(sh.Dir, "layout"))
}

func pushRandomImages(ctx context.Context, c *client.Client, count int) error {
	random := rand.NewChaCha8([32]byte{})
	for i := range count {
		var layers []mutate.Addendum
		for _, size := range archiveLayers {
			content := make([]byte, size)
			_, _ = random.Read(content) // It never fails.
			layers = append(layers, mutate.Addendum{Layer: static.NewLayer(content, types.DockerUncompressedLayer)})
		}
		image, err := mutate.Append(empty.Image, layers...)
		if err != nil {
			return err
		}
		if err := remote.Write(c.Repository("app").Tag(fmt.Sprint(i)), image, c.Options(ctx)...); err != nil {
			return err
		}
	}
	return nil
}

// timeScript removes what the script writes.
func timeScript(ctx context.Context, sh shell.Shell, seconds *[]float64, script, output string) error {
	runErr := timeCommand(ctx, sh, seconds, "bash", "-o", "pipefail", "-c", script)
	removeErr := os.RemoveAll(filepath.Join(sh.Dir, output))
	return errors.Join(runErr, removeErr)
}

// timeCommand first lets the disk finish what earlier commands wrote.
func timeCommand(ctx context.Context, sh shell.Shell, seconds *[]float64, args ...string) error {
	if err := sh.Run(ctx, "sync"); err != nil {
		return err
	}
	began := time.Now()
	err := sh.Run(ctx, args...)
	*seconds = append(*seconds, time.Since(began).Seconds())
	return err
}

// comparison holds the seconds of each round.
type comparison struct{ kreg, peer []float64 }

func (c comparison) print(work string, daemonMiB float64) {
	fmt.Printf("%s: kreg %.2f s, tar with sha256sum %.2f s: %.2f× its speed; the daemon's peak is %.0f MiB\n",
		work, median(c.kreg), median(c.peer), median(c.peer)/median(c.kreg), daemonMiB)
}
