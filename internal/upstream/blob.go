package upstream

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/opencontainers/go-digest"

	"github.com/kreg-dev/kreg/internal/upstream/ranges"
)

const (
	// blobTimeoutFactor gives a blob longer to begin than a manifest, since a
	// proxy registry may fetch all of it before it sends a byte.
	blobTimeoutFactor = 5
	// maxStalls is how many connections in a row may bring no new byte.
	maxStalls = 3
	// maxResumes ends a download from a server that sends a few bytes at a time.
	maxResumes = 100
)

// Blob is a download. It resumes by itself when its connection breaks or goes
// silent, and checks the digest: Read returns io.EOF only after the right
// bytes, and ErrDigest after wrong ones. To interrupt it, cancel its context.
type Blob struct {
	// Size is the length that the caller gave, or else the one that the registry
	// announced, or else -1. No more is read.
	Size int64

	ctx      context.Context
	endpoint *endpoint
	request  request
	want     digest.Digest
	digester digest.Digester // nil if the caller checks the digest
	// splitter is nil for a download on one connection.
	splitter *ranges.Splitter

	body   io.Reader
	closer io.Closer
	// skip is what a server that ignores Range sends again.
	skip            int64
	offset          int64
	stalls, resumes int
	err             error
}

// Blob is SizedBlob for a caller that does not know the size.
func (r *Repository) Blob(ctx context.Context, d digest.Digest) (*Blob, error) {
	return r.SizedBlob(ctx, d, -1)
}

// SizedBlob starts a download, and returns once the registry has begun to send
// it. size is the manifest's, or -1, and a longer body is cut off there. It
// sends no HEAD, which some registries refuse for blobs.
func (r *Repository) SizedBlob(ctx context.Context, d digest.Digest, size int64) (*Blob, error) {
	return r.openBlob(ctx, d, size, nil)
}

func (r *Repository) openBlob(
	ctx context.Context, d digest.Digest, size int64, splitter *ranges.Splitter,
) (*Blob, error) {
	if err := d.Validate(); err != nil {
		return nil, fmt.Errorf("%q: %w", d, err)
	}
	req, err := r.request(http.MethodGet, "blobs", d.String())
	if err != nil {
		return nil, err
	}
	b := &Blob{
		Size:     max(size, -1),
		ctx:      ctx,
		endpoint: r.endpoint,
		request:  req,
		want:     d,
		digester: d.Algorithm().Digester(),
		splitter: splitter,
	}
	if err := b.connect(); err != nil {
		return nil, err
	}
	return b, nil
}

// LeaveUnchecked spares a caller that checks the digest itself from hashing twice.
func (b *Blob) LeaveUnchecked() { b.digester = nil }

func (b *Blob) Read(p []byte) (int, error) {
	for b.err == nil {
		n, err := b.readBody(p)
		ended := b.offset == b.Size || (b.Size < 0 && errors.Is(err, io.EOF))
		if ended {
			return b.finish(n)
		}
		if err != nil {
			b.err = b.resume(err)
		}
		if err == nil || n > 0 {
			return n, nil
		}
	}
	return 0, b.err
}

// readBody reads from the present connection.
func (b *Blob) readBody(p []byte) (int, error) {
	if b.skip > 0 {
		skipped, err := io.CopyN(io.Discard, b.body, b.skip)
		b.skip -= skipped
		if err != nil {
			return 0, err
		}
	}
	if b.Size >= 0 {
		p = p[:min(int64(len(p)), b.Size-b.offset)]
	}
	n, err := b.body.Read(p)
	if b.digester != nil {
		b.digester.Hash().Write(p[:n])
	}
	b.offset += int64(n)
	if n > 0 {
		b.stalls = 0
	}
	return n, err
}

// finish returns the last n bytes only if the digest is right. Without its end,
// nobody downstream takes a wrong blob for whole.
func (b *Blob) finish(n int) (int, error) {
	b.err = io.EOF
	if b.digester == nil {
		return n, b.err
	}
	if got := b.digester.Digest(); got != b.want {
		b.err = fmt.Errorf("GET %s: %w: got %s from %d bytes", redact(b.request.url), ErrDigest, got, b.offset)
		return 0, b.err
	}
	return n, b.err
}

// Close ends the download.
func (b *Blob) Close() error {
	if b.err == nil {
		b.err = http.ErrBodyReadAfterClose
	}
	_ = b.closer.Close()
	return nil
}

func (b *Blob) resume(cause error) error {
	_ = b.closer.Close()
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
	if b.offset > 0 {
		b.request.header.Set("Range", fmt.Sprintf("bytes=%d-", b.offset))
	}
	timeout := blobTimeoutFactor * b.endpoint.timeout
	resp, err := b.endpoint.do(b.ctx, b.request, timeout, b.accept) //nolint:bodyclose // Close and resume do.
	if err != nil {
		return err
	}
	b.closer = resp.Body
	b.skip = b.offset
	if resp.StatusCode == http.StatusPartialContent {
		b.skip = 0
	}
	if b.Size < 0 && b.resumes == 0 {
		b.Size = resp.ContentLength
	}
	if b.splitter != nil && b.skip == 0 && b.resumes < ranges.MaxSplits && ranges.Offered(resp) {
		b.split()
	}
	return nil
}

// split has the rest of the body come over several connections.
func (b *Blob) split() {
	head := struct {
		io.Reader
		io.Closer
	}{b.body, b.closer}
	header := b.request.header.Clone()
	open := func(ctx context.Context, span ranges.Span) (io.ReadCloser, error) {
		part := b.request
		part.once = true
		part.header = header.Clone()
		part.header.Set("Range", span.Header())
		resp, err := b.endpoint.do(ctx, part, b.endpoint.timeout, span.Check)
		if err != nil {
			return nil, err
		}
		return resp.Body, nil
	}
	body := b.splitter.Split(b.ctx, head, ranges.Span{Start: b.offset, End: b.Size}, open)
	b.body = body
	b.closer = body
}

// accept checks a response's headers, and waits for its first byte.
func (b *Blob) accept(resp *http.Response) error {
	if resp.StatusCode == http.StatusPartialContent {
		if err := (ranges.Span{Start: b.offset}).Check(resp); err != nil {
			b.request.header.Del("Range")
			return err
		}
	} else if resp.ContentLength >= 0 && resp.ContentLength < b.Size {
		return fmt.Errorf("%w: it has %d bytes, not %d", ErrDigest, resp.ContentLength, b.Size)
	}
	body := bufio.NewReader(resp.Body)
	b.body = body
	if _, err := body.Peek(1); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}
