// Package interrupt makes a read that waits give up when a command is interrupted.
package interrupt

import (
	"context"
	"io"
	"os"
)

// Reader returns a reader of r whose Read fails as soon as ctx ends, even if r is
// a silent pipe or a terminal. It reads nothing ahead. For a file it also has
// the method Fd, by which a terminal is recognized.
func Reader(ctx context.Context, r io.Reader) io.Reader {
	file, isFile := r.(*os.File)
	if !isFile {
		return &reader{ctx: ctx, source: r}
	}
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		return file // It never waits.
	}
	return fileReader{reader: &reader{ctx: ctx, source: file}, file: file}
}

type reader struct {
	ctx    context.Context
	source io.Reader
	// buffer takes each read, since one that is abandoned may still write to it.
	buffer []byte
}

func (r *reader) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	if len(r.buffer) < len(p) {
		r.buffer = make([]byte, len(p))
	}
	buffer := r.buffer[:len(p)]
	type result struct {
		n   int
		err error
	}
	done := make(chan result, 1)
	go func() {
		n, err := r.source.Read(buffer)
		done <- result{n, err}
	}()
	select {
	case <-r.ctx.Done():
		return 0, r.ctx.Err()
	case read := <-done:
		return copy(p, buffer[:read.n]), read.err
	}
}

type fileReader struct {
	*reader
	file *os.File
}

func (f fileReader) Fd() uintptr { return f.file.Fd() }

// Source undoes [Reader], for handing a stream to another program.
func Source(r io.Reader) io.Reader {
	switch wrapped := r.(type) {
	case fileReader:
		return wrapped.file
	case *reader:
		return wrapped.source
	default:
		return r
	}
}
