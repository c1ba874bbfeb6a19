// Package ranges reads a large body over several connections at once, since hosts and
// long routes limit the rate of each. The bytes still come in order.
package ranges

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
)

const (
	// maxAhead is how many parts of one body are fetched at once.
	maxAhead = 7
	// partSize is long enough to be worth a request, and short enough to wait in memory.
	partSize = 4 << 20
	// maxParts bounds the parts of all bodies of one Splitter.
	maxParts = 16
)

// MaxSplits is how often one download should be split, since that may be what makes it break off.
const MaxSplits = 2

// Span is the bytes from Start up to End, which is not among them.
type Span struct{ Start, End int64 }

// Header returns the value of a Range header.
func (s Span) Header() string { return fmt.Sprintf("bytes=%d-%d", s.Start, s.End-1) }

// Check refuses an answer that does not begin at the span's start.
func (s Span) Check(resp *http.Response) error {
	got := resp.Header.Get("Content-Range")
	if resp.StatusCode != http.StatusPartialContent || !strings.HasPrefix(got, fmt.Sprintf("bytes %d-", s.Start)) {
		return fmt.Errorf("asked for the bytes from %d on, got %q", s.Start, got)
	}
	return nil
}

// Offered reports whether an answer's server says that it serves ranges.
func Offered(resp *http.Response) bool {
	return resp.StatusCode == http.StatusPartialContent || resp.Header.Get("Accept-Ranges") == "bytes"
}

// Open asks for one span of a body.
type Open func(context.Context, Span) (io.ReadCloser, error)

// Splitter shares a bounded memory between downloads. It is safe for concurrent use.
type Splitter struct {
	// free has a buffer for each part that may be asked for, which is nil until its first use.
	free chan []byte
}

// NewSplitter returns one that holds no memory yet.
func NewSplitter() *Splitter {
	s := &Splitter{free: make(chan []byte, maxParts)}
	for range maxParts {
		s.free <- nil
	}
	return s
}

// Split returns a reader of span, which body has begun to give. Where the server refuses
// a second request, it reads body to its end. After any other failure the caller may resume.
func (s *Splitter) Split(ctx context.Context, body io.ReadCloser, span Span, open Open) io.ReadCloser {
	if span.End-span.Start < 2*partSize {
		return body
	}
	ctx, cancel := context.WithCancel(ctx)
	return &reader{ctx: ctx, cancel: cancel, free: s.free, open: open, head: body, left: span}
}
