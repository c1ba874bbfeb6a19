package cache

import (
	"context"
	"errors"
	"io"

	"github.com/opencontainers/go-digest"

	"github.com/kreg-dev/kreg/internal/server/store"
)

// ErrStored says that a blob need not be fetched, since it has arrived meanwhile.
var ErrStored = errors.New("the blob is stored")

// Stream reads a blob while it downloads. It holds the last byte back until
// the blob is verified and stored, so nobody ever receives a whole wrong blob.
type Stream struct {
	// Size is -1 if the upstream did not say; such a Stream cannot seek.
	Size int64

	ctx      context.Context
	download *download
	offset   int64
	err      error
}

// Fetch starts or joins the download of a blob that the store lacks, and
// returns once its first bytes are on disk.
func (c *Cache) Fetch(ctx context.Context, q Query, d digest.Digest) (*Stream, error) {
	n, err := q.network()
	if err != nil {
		return nil, err
	}
	for {
		download := c.join(n, store.Ref{Repo: q.Repo, Digest: d})
		if download == nil {
			return nil, ErrStored
		}
		state, err := download.await(ctx, func(p progress) bool { return p.written > 0 })
		if err == nil {
			return &Stream{Size: state.size, ctx: ctx, download: download}, nil
		}
		// That another repository could not supply the blob says nothing about this one.
		if download.ref.Repo == q.Repo || ctx.Err() != nil {
			return nil, err
		}
	}
}

func (s *Stream) Read(p []byte) (n int, err error) {
	defer func() {
		if !errors.Is(err, io.EOF) {
			s.err = err
		}
	}()
	state, err := s.download.await(s.ctx, func(p progress) bool { return readable(p) > s.offset })
	if err != nil {
		return 0, err
	}
	left := readable(state) - s.offset
	if left <= 0 {
		return 0, io.EOF
	}
	n, err = s.download.writer.ReadAt(p[:min(int64(len(p)), left)], s.offset)
	s.offset += int64(n)
	return n, err
}

func readable(p progress) int64 {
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
