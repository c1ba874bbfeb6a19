package ranges

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
)

// maxResumes ends a download from a server that sends a few bytes at a time.
const maxResumes = 20

// Resume is Split for a whole body, which also asks for the rest when a connection breaks.
func (s *Splitter) Resume(ctx context.Context, body io.ReadCloser, size int64, open Open) io.ReadCloser {
	ctx, cancel := context.WithCancel(ctx)
	left := Span{End: size}
	return &resumer{ctx: ctx, cancel: cancel, splitter: s, open: open, left: left, body: s.Split(ctx, body, left, open)}
}

type resumer struct {
	ctx      context.Context
	cancel   context.CancelFunc
	splitter *Splitter
	open     Open
	left     Span
	resumes  int

	// mu keeps Close, which may come during a Read, from missing a new body.
	mu   sync.Mutex
	body io.ReadCloser
}

func (r *resumer) Read(p []byte) (int, error) {
	for {
		n, err := r.body.Read(p)
		r.left.Start += int64(n)
		if r.left.Start >= r.left.End {
			return n, io.EOF
		}
		if err == nil || n > 0 { // The next read fails again.
			return n, nil
		}
		if err := r.resume(err); err != nil {
			return 0, err
		}
	}
}

func (r *resumer) resume(cause error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	_ = r.body.Close()
	r.resumes++
	if errors.Is(cause, io.EOF) {
		cause = io.ErrUnexpectedEOF
	}
	brokeOff := fmt.Errorf("broke off after %d bytes: %w", r.left.Start, cause)
	if r.ctx.Err() != nil || r.resumes > maxResumes {
		return brokeOff
	}
	body, err := r.open(r.ctx, r.left)
	if err != nil {
		return fmt.Errorf("%w, and could not be resumed: %s", brokeOff, err.Error())
	}
	r.body = body
	if r.resumes < MaxSplits {
		r.body = r.splitter.Split(r.ctx, body, r.left, r.open)
	}
	return nil
}

func (r *resumer) Close() error {
	r.cancel()
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.body.Close()
}
