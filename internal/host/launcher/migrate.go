package launcher

import (
	"archive/tar"
	"context"
	"io"
	"os"

	"github.com/docker/docker/api/types/container"
)

// processData returns the folder of images that a background process left and
// that belong in the container's volume, or "".
func (c *containerRuntime) processData(s spec) string {
	dir := c.process().defaultData()
	if entries, _ := os.ReadDir(dir); s.DataDir != "" || len(entries) == 0 {
		return ""
	}
	return dir
}

// copyIn lays dir over the data of a container that has not started. Content is
// stored by digest, so images that the volume already has survive beside it.
func (c *containerRuntime) copyIn(ctx context.Context, id, dir string) error {
	archive, w := io.Pipe()
	defer archive.Close()
	go func() { w.CloseWithError(writeTar(w, dir)) }()
	return c.engine.CopyToContainer(ctx, id, dataPath, archive, container.CopyToContainerOptions{})
}

func writeTar(w io.Writer, dir string) error {
	archive := tar.NewWriter(w)
	if err := archive.AddFS(os.DirFS(dir)); err != nil {
		return err
	}
	return archive.Close()
}
