package archive

import (
	"archive/tar"
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
)

// Limits on a tar.
const (
	maxEntries = 100_000
	maxLinks   = 16
)

// Read reads a tar, which may be compressed, from a stream. The list of its
// images usually comes last, so it is kept in a temporary file until Close.
func Read(ctx context.Context, r io.Reader) (*Archive, error) {
	plain, _, err := decompress(r)
	if err != nil {
		return nil, damaged(err)
	}
	defer plain.Close()
	buffered := bufio.NewReaderSize(contextReader{ctx, plain}, 1<<20)
	head, err := buffered.Peek(blockSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, damaged(err)
	}
	if !isTarHeader(head) {
		return nil, ErrNotArchive
	}
	spool, err := os.CreateTemp("", "kreg-archive-")
	if err != nil {
		return nil, err
	}
	// Where an open file can be removed, not even a kill leaves it behind.
	remove := func() { _ = os.Remove(spool.Name()) }
	if os.Remove(spool.Name()) == nil {
		remove = nil
	}
	if _, err := io.Copy(struct{ io.Writer }{spool}, buffered); err != nil {
		_ = (&tarFiles{file: spool, remove: remove}).Close()
		if failure, ok := errors.AsType[*fs.PathError](err); ok && failure.Op == "write" {
			return nil, fmt.Errorf("keeping a temporary copy: %w; set TMPDIR to a directory with more room", err)
		}
		return nil, damaged(err)
	}
	return openTar(ctx, spool, remove)
}

const blockSize = 512

func isTarHeader(block []byte) bool {
	return len(block) >= blockSize && string(block[257:262]) == "ustar"
}

func isPlainTar(f *os.File) bool {
	block := make([]byte, blockSize)
	n, _ := f.ReadAt(block, 0)
	return isTarHeader(block[:n])
}

// tarFiles reads the entries of an uncompressed tar in place.
type tarFiles struct {
	file    *os.File
	remove  func()
	entries map[string]tarEntry
}

type tarEntry struct {
	offset, size int64
	link         string
}

// openTar takes over file, and closes it on failure.
func openTar(ctx context.Context, file *os.File, remove func()) (*Archive, error) {
	t := &tarFiles{file: file, remove: remove, entries: map[string]tarEntry{}}
	if err := t.scan(); err != nil {
		return nil, errors.Join(err, t.Close())
	}
	return newArchive(ctx, t), nil
}

func (t *tarFiles) scan() error {
	if _, err := t.file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	r := tar.NewReader(t.file)
	for range maxEntries {
		header, err := r.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return damaged(err)
		}
		name := inside(header.Name)
		switch header.Typeflag {
		case tar.TypeReg:
			offset, err := t.file.Seek(0, io.SeekCurrent)
			if err != nil {
				return err
			}
			t.entries[name] = tarEntry{offset: offset, size: header.Size}
		case tar.TypeSymlink:
			t.entries[name] = tarEntry{link: inside(path.Join(path.Dir(name), header.Linkname))}
		case tar.TypeLink:
			t.entries[name] = tarEntry{link: inside(header.Linkname)}
		}
	}
	return fmt.Errorf("it has more than the limit of %d entries; check that it is an image archive", maxEntries)
}

func (t *tarFiles) open(name string) (io.ReadCloser, int64, error) {
	entry, ok := t.entries[inside(name)]
	for hops := 0; entry.link != "" && hops < maxLinks; hops++ {
		entry, ok = t.entries[entry.link]
	}
	if !ok || entry.link != "" {
		return nil, 0, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	}
	return io.NopCloser(io.NewSectionReader(t.file, entry.offset, entry.size)), entry.size, nil
}

func (t *tarFiles) Close() error {
	err := t.file.Close()
	if t.remove != nil {
		t.remove()
	}
	return err
}

func inside(name string) string { return path.Clean("/" + name) }

func damaged(err error) error {
	if errors.Is(err, context.Canceled) {
		return err
	}
	return fmt.Errorf("it is truncated or corrupt (%w); save or download it again", err)
}

type contextReader struct {
	ctx context.Context
	io.Reader
}

func (r contextReader) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.Reader.Read(p)
}
