package upstream

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/opencontainers/go-digest"
)

const (
	// maxStalls is how many connections in a row may bring no new byte.
	maxStalls = 3
	// maxResumes ends a download from a server that sends a few bytes at a time.
	maxResumes = 100
)

// Blob is a download. It resumes by itself when its connection breaks or goes
// silent, and checks the digest: Read returns io.EOF only after the right
// bytes, and ErrDigest after wrong ones. To interrupt it, cancel its context.
type Blob struct {
	// Size is the length that the registry announced, or -1.
	Size int64

	ctx      context.Context
	endpoint *endpoint
	request  request
	want     digest.Digest
	digester digest.Digester // nil if the caller checks the digest

	body            *watchedBody
	offset          int64
	stalls, resumes int
	err             error
}

// Blob starts a download, and returns once the registry has begun to answer.
// It sends no HEAD, which some registries refuse for blobs.
func (r *Repository) Blob(ctx context.Context, d digest.Digest) (*Blob, error) {
	if err := d.Validate(); err != nil {
		return nil, fmt.Errorf("%q: %w", d, err)
	}
	req, err := r.request(http.MethodGet, "blobs", d.String())
	if err != nil {
		return nil, err
	}
	b := &Blob{ctx: ctx, endpoint: r.endpoint, request: req, want: d, digester: d.Algorithm().Digester()}
	if err := b.connect(); err != nil {
		return nil, err
	}
	return b, nil
}

func (b *Blob) Read(p []byte) (int, error) {
	for b.err == nil {
		n, err := b.body.Read(p)
		if b.digester != nil {
			b.digester.Hash().Write(p[:n])
		}
		b.offset += int64(n)
		if n > 0 {
			b.stalls = 0
		}
		switch {
		case b.offset == b.Size || errors.Is(err, io.EOF) && b.Size < 0:
			if b.err = b.verdict(); errors.Is(b.err, ErrDigest) {
				// Without its end, nobody downstream takes the blob for whole.
				return 0, b.err
			}
			return n, b.err
		case err == nil || n > 0: // A failed body fails again on the next call.
			return n, nil
		}
		b.err = b.resume(err)
	}
	return 0, b.err
}

// Close ends the download.
func (b *Blob) Close() error {
	if b.err == nil {
		b.err = http.ErrBodyReadAfterClose
	}
	b.body.close()
	return nil
}

// LeaveUnchecked spares a caller that checks the digest itself from hashing twice.
func (b *Blob) LeaveUnchecked() { b.digester = nil }

func (b *Blob) verdict() error {
	if b.digester == nil {
		return io.EOF
	}
	if got := b.digester.Digest(); got != b.want {
		return fmt.Errorf("GET %s: %w: got %s", redact(b.request.url), ErrDigest, got)
	}
	return io.EOF
}

func (b *Blob) resume(cause error) error {
	b.body.close()
	b.stalls++
	b.resumes++
	if errors.Is(cause, io.EOF) {
		cause = io.ErrUnexpectedEOF
	}
	if b.ctx.Err() != nil || b.stalls > maxStalls || b.resumes > maxResumes {
		return fmt.Errorf("GET %s: broke off after %d bytes: %w", redact(b.request.url), b.offset, cause)
	}
	if err := b.connect(); err != nil {
		return fmt.Errorf("resuming after %d bytes: %w", b.offset, err)
	}
	return nil
}

// connect asks for the bytes from b.offset on. It starts at the registry each
// time, since a signed URL may have expired.
func (b *Blob) connect() error {
	e := b.endpoint
	ctx, cancel := context.WithCancelCause(b.ctx)
	deadline := time.AfterFunc(e.timeout, func() { cancel(e.silence(e.timeout)) })
	defer deadline.Stop()
	if b.offset > 0 {
		b.request.header.Set("Range", fmt.Sprintf("bytes=%d-", b.offset))
	}
	var resp *http.Response
	err := e.retry(ctx, func() (err error) {
		resp, err = e.send(ctx, b.request) //nolint:bodyclose // watchedBody closes it.
		if err != nil || resp.StatusCode != http.StatusPartialContent {
			return err
		}
		if got := resp.Header.Get("Content-Range"); !strings.HasPrefix(got, fmt.Sprintf("bytes %d-", b.offset)) {
			_ = resp.Body.Close()
			b.request.header.Del("Range")
			return fmt.Errorf("GET %s: asked for the bytes from %d on, got %q", redact(b.request.url), b.offset, got)
		}
		return nil
	})
	if err != nil {
		cancel(nil)
		return err
	}
	b.body = &watchedBody{body: resp.Body, cancel: cancel, patience: e.timeout / 2}
	b.body.timer = time.AfterFunc(e.timeout/2, func() { cancel(e.silence(e.timeout / 2)) })
	b.body.timer.Stop()
	if resp.StatusCode != http.StatusPartialContent {
		b.body.skip = b.offset
	}
	if b.resumes == 0 {
		b.Size = resp.ContentLength
	}
	return nil
}

// watchedBody gives up on a server that goes silent. The time between reads
// does not count, so a slow consumer is no fault.
type watchedBody struct {
	body     io.ReadCloser
	cancel   context.CancelCauseFunc
	timer    *time.Timer
	patience time.Duration
	skip     int64 // what a server that ignores Range sends again
	err      error
}

func (w *watchedBody) Read(p []byte) (int, error) {
	for w.skip > 0 && w.err == nil && len(p) > 0 {
		w.skip -= int64(w.read(p[:min(int64(len(p)), w.skip)]))
	}
	if w.err != nil {
		return 0, w.err
	}
	n := w.read(p)
	return n, w.err
}

func (w *watchedBody) read(p []byte) (n int) {
	w.timer.Reset(w.patience)
	defer w.timer.Stop()
	n, w.err = w.body.Read(p)
	return n
}

func (w *watchedBody) close() {
	_ = w.body.Close()
	w.cancel(nil)
}
