package cache

import (
	"context"
	"errors"
	"io"

	"github.com/opencontainers/go-digest"
)

// ErrStored says that a blob need not be fetched, since it has arrived meanwhile.
var ErrStored = errors.New("the blob is stored")

// Stream reads a blob while it downloads. It holds the last byte back until
// the blob is verified and stored, so nobody ever receives a whole wrong blob.
type Stream struct {
	// Size is -1 if neither a manifest nor the upstream has said; such a Stream cannot seek.
	Size int64

	ctx      context.Context
	download *download
	offset   int64
	err      error
}

// Fetch starts or joins the download of a blob that the store lacks. It returns
// once its first bytes are on disk, or they have taken Options.AnswerTimeout.
func (c *Cache) Fetch(ctx context.Context, q Query, d digest.Digest) (*Stream, error) {
	n, err := q.network()
	if err != nil {
		return nil, err
	}
	firstBytes, cancel := context.WithTimeout(ctx, c.opts.AnswerTimeout)
	defer cancel()
	for {
		download := c.join(n, q.ref(d))
		if download == nil {
			return nil, ErrStored
		}
		state, err := download.await(firstBytes, func(p progress) bool { return p.written > 0 })
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if state.err == nil {
			return &Stream{Size: state.size, ctx: ctx, download: download}, nil
		}
		// That another repository could not supply the blob says nothing about this one.
		if download.ref.Repo == q.Repo {
			return nil, err
		}
	}
}

func (s *Stream) Read(p []byte) (int, error) {
	n, err := s.read(p)
	if !errors.Is(err, io.EOF) {
		s.err = err
	}
	return n, err
}

func (s *Stream) read(p []byte) (int, error) {
	state, err := s.download.await(s.ctx, func(p progress) bool { return p.readable() > s.offset })
	if err != nil {
		return 0, err
	}
	left := state.readable() - s.offset
	if left <= 0 {
		return 0, io.EOF
	}
	n, err := s.download.writer.ReadAt(p[:min(int64(len(p)), left)], s.offset)
	s.offset += int64(n)
	return n, err
}

// readable is how many bytes may be passed on, which leaves out one that could be the last.
func (p progress) readable() int64 {
	if p.done || p.written < p.size {
		return p.written
	}
	return p.written - 1
}

// Seek never waits; the next Read does.
func (s *Stream) Seek(offset int64, whence int) (int64, error) {
	switch whence {
	case io.SeekCurrent:
		offset += s.offset
	case io.SeekEnd:
		offset += s.Size
	}
	s.offset = offset
	return offset, nil
}

// Err returns the error that ended the last Read early, if any.
func (s *Stream) Err() error { return s.err }
