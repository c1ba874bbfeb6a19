package build

import (
	"archive/tar"
	"context"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/kreg-dev/kreg/internal/archive"
	"github.com/kreg-dev/kreg/internal/artifact"
	"github.com/kreg-dev/kreg/internal/layer"
)

// baseDirectories returns the base's own entries for the directories that files
// lie in. A layer's directory replaces whatever the base has at its path, so
// without them /home/app would go to root, and a /bin that is a link would be lost.
func baseDirectories(ctx context.Context, layers []artifact.Blob, files []layer.File) ([]layer.File, error) {
	wanted := map[string]bool{}
	for _, f := range files {
		dir := path.Clean(f.Path)
		if !f.Dir {
			dir = path.Dir(dir)
		}
		for ; dir != "/"; dir = path.Dir(dir) {
			wanted[dir] = true
		}
	}
	if len(wanted) == 0 {
		return nil, nil
	}
	found := map[string]*tar.Header{}
	for _, blob := range layers {
		err := archive.EachFile(ctx, blob, func(name string, header *tar.Header, _ io.Reader) error {
			if removed, ok := strings.CutPrefix(path.Base(name), ".wh."); ok {
				delete(found, path.Join(path.Dir(name), removed))
			} else if wanted[name] {
				found[name] = header
			}
			return nil
		})
		if err != nil {
			return nil, fmt.Errorf("reading layer %s: %w", blob.Digest, err)
		}
	}
	var dirs []layer.File
	for _, name := range slices.Sorted(maps.Keys(found)) {
		switch header := found[name]; header.Typeflag {
		case tar.TypeDir:
			dirs = append(dirs, layer.File{Path: name, Dir: true, Keep: &layer.Attributes{Mode: header.Mode & 0o7777, UID: header.Uid, GID: header.Gid}})
		case tar.TypeSymlink:
			target := header.Linkname
			if !path.IsAbs(target) {
				target = path.Join(path.Dir(name), target)
			}
			return nil, fmt.Errorf("%s is a link there, which files would replace; put them under %s instead", name, target)
		}
	}
	return dirs, nil
}
