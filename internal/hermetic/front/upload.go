package front

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path"
	"strings"

	"github.com/kreg-dev/kreg/internal/image/archive"
)

const (
	// ownDockerfile is where a context gets a Dockerfile whose bases are renamed.
	ownDockerfile = ".dockerfile.kreg"
	dockerignore  = ".dockerignore"
)

// upload is a build's context on its way to the engine. What precedes the Dockerfile
// waits in a file, and the rest is not read until the engine takes it.
type upload struct {
	body  io.Reader
	spool *os.File
}

func newUpload(body io.Reader, dir string) (*upload, error) {
	spool, err := os.CreateTemp(dir, "context-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(spool.Name()); err != nil {
		return nil, errors.Join(err, spool.Close())
	}
	return &upload{body: body, spool: spool}, nil
}

func (u *upload) close() { _ = u.spool.Close() }

// read returns a Dockerfile. It may be called once, before the other methods.
func (u *upload) read(name string) ([]byte, error) {
	plain, err := archive.Decompress(io.TeeReader(u.body, u.spool))
	if err != nil {
		return nil, err
	}
	defer plain.Close()
	name = path.Join("/", name)
	var lowerCase []byte // Docker falls back on it.
	entries := tar.NewReader(plain)
	for {
		header, err := entries.Next()
		switch {
		case errors.Is(err, io.EOF) && lowerCase != nil:
			return lowerCase, nil
		case errors.Is(err, io.EOF):
			return nil, fmt.Errorf("%s: %w", name[1:], fs.ErrNotExist)
		case err != nil:
			return nil, err
		case path.Join("/", header.Name) == name:
			return readEntry(header, entries)
		case name == "/Dockerfile" && path.Join("/", header.Name) == "/dockerfile":
			lowerCase, _ = readEntry(header, entries)
		}
	}
}

func readEntry(header *tar.Header, content io.Reader) ([]byte, error) {
	if header.Typeflag != tar.TypeReg || header.Size > maxDocument {
		return nil, fmt.Errorf("%s is a link, or larger than the limit of %d MiB", header.Name, maxDocument>>20)
	}
	return io.ReadAll(content)
}

// whole returns the context as the client sends it.
func (u *upload) whole() io.Reader {
	return io.MultiReader(io.NewSectionReader(u.spool, 0, math.MaxInt64), u.body)
}

// withDockerfile returns the context with text added as ownDockerfile. The ignore
// files get its name, which hides it from COPY.
func (u *upload) withDockerfile(text []byte) io.ReadCloser {
	r, w := io.Pipe()
	go func() {
		err := addDockerfile(tar.NewWriter(w), u.whole(), text)
		w.CloseWithError(err)
	}()
	return r
}

func addDockerfile(out *tar.Writer, context io.Reader, text []byte) error {
	plain, err := archive.Decompress(context)
	if err != nil {
		return err
	}
	defer plain.Close()
	hidden, err := copyEntries(out, tar.NewReader(plain))
	if err != nil {
		return err
	}
	if !hidden {
		if err := addFile(out, dockerignore, []byte(dockerignore+"\n"+ownDockerfile+"\n")); err != nil {
			return err
		}
	}
	if err := addFile(out, ownDockerfile, text); err != nil {
		return err
	}
	return out.Close()
}

// copyEntries reports whether it found an ignore file.
func copyEntries(out *tar.Writer, in *tar.Reader) (hidden bool, _ error) {
	for {
		header, err := in.Next()
		if errors.Is(err, io.EOF) {
			return hidden, nil
		}
		if err != nil {
			return false, err
		}
		var addition string
		name := path.Clean(header.Name)
		if header.Typeflag == tar.TypeReg && (name == dockerignore || name == ".containerignore") {
			hidden = true
			addition = "\n" + ownDockerfile + "\n"
			header.Size += int64(len(addition))
		}
		if err := out.WriteHeader(header); err != nil {
			return false, err
		}
		if _, err := io.Copy(out, io.MultiReader(in, strings.NewReader(addition))); err != nil {
			return false, err
		}
	}
}

func addFile(out *tar.Writer, name string, content []byte) error {
	if err := out.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: int64(len(content))}); err != nil {
		return err
	}
	_, err := out.Write(content)
	return err
}
