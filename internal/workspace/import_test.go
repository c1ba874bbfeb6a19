package workspace

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/kreg-dev/kreg/internal/cluster"
	"github.com/kreg-dev/kreg/internal/hermetic/export"
	"github.com/kreg-dev/kreg/internal/testing/expect"
)

func TestAClusterIsMadeFromAnArchive(t *testing.T) {
	source := newMachine(t)
	app := expect.Must(random.Image(64, 1))
	expect.OK(t, remote.Write(source.daemon.Repository("app").Tag("1"), app, source.daemon.Options(t.Context())...))
	pin := "quay.io/t/node:1@" + source.publish("t/node:1")
	archive := filepath.Join(t.TempDir(), "export.tar")
	expect.OK(t, source.try(source.project(), func(ctx context.Context, w *Workspace) error {
		if _, err := w.Pull(ctx, PullOptions{Names: []string{"quay.io/t/node:1"}}); err != nil {
			return err
		}
		_, err := w.Export(ctx, export.Options{Path: archive})
		return err
	}))

	// This machine's quay.io has no such node image.
	m := newMachine(t)
	create := func(ctx context.Context, w *Workspace) error {
		_, err := w.CreateCluster(ctx, cluster.CreateOptions{Name: "one", Image: "quay.io/t/node:1", Archive: archive})
		return err
	}
	dir := m.project(pin)
	expect.OK(t, m.try(dir, create))
	imported := expect.Must(m.daemon.Stored("app").Resolve(t.Context(), "1"))
	expect.Equal(t, "the app", imported, expect.Must(app.Digest()).String())

	expect.OK(t, os.Truncate(archive, 4096))
	expect.Error(t, m.try(dir, create), "truncated or corrupt")
}
