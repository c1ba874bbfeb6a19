// Package tarfs reads a tar stream or an image's layers into a file system in
// memory. Nothing is written to disk, so no entry can reach outside it.
package tarfs

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"testing/fstest"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
)

const (
	// entryCost is charged to the limit for each file, so that it bounds their number too.
	entryCost   = 512
	maxLinkHops = 8
)

// Read returns the files of a tar stream, which may be gzipped. With dirs, it
// keeps only what is below them. Links to files become copies. It fails once
// the files kept pass limit bytes.
func Read(r io.Reader, limit int64, dirs ...string) (fs.FS, error) {
	stream, err := decompress(r)
	if err != nil {
		return nil, err
	}
	files := fstest.MapFS{}
	links := map[string]string{}
	room := limit
	archive := tar.NewReader(stream)
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil && !errors.Is(err, tar.ErrInsecurePath) {
			return nil, fmt.Errorf("not a complete tar archive: %w", err)
		}
		name := clean(header.Name)
		if name == "" || !below(name, dirs) {
			continue
		}
		if header.Size > room-entryCost {
			return nil, fmt.Errorf("the files pass the limit of %d MiB at %s", limit>>20, name)
		}
		room -= header.Size + entryCost
		switch header.Typeflag {
		case tar.TypeDir:
			files[name] = &fstest.MapFile{Mode: fs.ModeDir | 0o755}
		case tar.TypeReg:
			data := make([]byte, header.Size)
			if _, err := io.ReadFull(archive, data); err != nil {
				return nil, fmt.Errorf("reading %s: %w", name, err)
			}
			files[name] = &fstest.MapFile{Data: data, Mode: 0o644}
		case tar.TypeLink, tar.TypeSymlink:
			links[name] = linkTarget(name, header)
		}
	}
	resolveLinks(files, links)
	return files, nil
}

// resolveLinks adds a copy of each regular file that a link leads to.
func resolveLinks(files fstest.MapFS, links map[string]string) {
	for name, target := range links {
		for hops := 0; links[target] != "" && hops < maxLinkHops; hops++ {
			target = links[target]
		}
		if file := files[target]; file != nil && file.Mode.IsRegular() {
			files[name] = file
		}
	}
}

// FromImage is Read for the files that a container of image would see.
func FromImage(image v1.Image, limit int64, dirs ...string) (fs.FS, error) {
	flat := mutate.Extract(image)
	defer flat.Close()
	files, err := Read(flat, limit, dirs...)
	if err != nil {
		return nil, err
	}
	// A layer that could not be read is reported after the end of the archive.
	if _, err := io.Copy(io.Discard, flat); err != nil {
		return nil, err
	}
	return files, nil
}

func decompress(r io.Reader) (io.Reader, error) {
	buffered := bufio.NewReader(r)
	if magic, _ := buffered.Peek(2); bytes.Equal(magic, []byte{0x1f, 0x8b}) {
		return gzip.NewReader(buffered)
	}
	return buffered, nil
}

func clean(name string) string {
	return strings.TrimPrefix(path.Clean("/"+name), "/")
}

func below(name string, dirs []string) bool {
	return len(dirs) == 0 || slices.ContainsFunc(dirs, func(dir string) bool {
		dir = clean(dir)
		return dir == "" || name == dir || strings.HasPrefix(name, dir+"/")
	})
}

func linkTarget(name string, header *tar.Header) string {
	if header.Typeflag == tar.TypeLink || path.IsAbs(header.Linkname) {
		return clean(header.Linkname)
	}
	return clean(path.Join(path.Dir(name), header.Linkname))
}
