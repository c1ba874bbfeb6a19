package ranges

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"sync/atomic"
	"testing"
	"testing/iotest"

	"github.com/kreg-dev/kreg/internal/testing/expect"
)

var errCut = errors.New("cut")

func whole(data []byte) io.ReadCloser { return io.NopCloser(bytes.NewReader(data)) }

func cut(data []byte) io.ReadCloser {
	return io.NopCloser(io.MultiReader(bytes.NewReader(data[:len(data)/2]), iotest.ErrReader(errCut)))
}

func TestBodyComesWholeAndInOrder(t *testing.T) {
	data := make([]byte, 9*partSize+123)
	expect.Must(rand.Read(data))
	size := int64(len(data))
	for name, c := range map[string]struct {
		head func([]byte) io.ReadCloser
		// taken counts the parts that other downloads hold.
		taken int
		// Each span that starts at cutAt is cut, and all are refused with refuse.
		cutAt     int64
		refuse    bool
		wantSpans bool
	}{
		"in parts":                {head: cut, wantSpans: true},
		"with room for one part":  {head: cut, taken: maxParts - 1, wantSpans: true},
		"with no room":            {head: whole, taken: maxParts},
		"with no room, and a cut": {head: cut, taken: maxParts, wantSpans: true},
		"ranges are refused":      {head: whole, refuse: true, wantSpans: true},
		"the first part is cut":   {head: whole, cutAt: partSize, wantSpans: true},
		"a later part is cut":     {head: whole, cutAt: 3 * partSize, wantSpans: true},
	} {
		t.Run(name, func(t *testing.T) {
			var spans atomic.Int64
			open := func(_ context.Context, span Span) (io.ReadCloser, error) {
				spans.Add(1)
				if c.refuse {
					return nil, errors.New("refused")
				}
				if span.Start == c.cutAt {
					return cut(data[span.Start:span.End]), nil
				}
				return whole(data[span.Start:span.End]), nil
			}
			splitter := NewSplitter()
			for range c.taken {
				<-splitter.free
			}
			body := splitter.Resume(t.Context(), c.head(data), size, open)
			got := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
			expect.Must(got.ReadFrom(body))
			expect.OK(t, body.Close())
			expect.Equal(t, "the same bytes", bytes.Equal(got.Bytes(), data), true)
			expect.Equal(t, "spans were asked for", spans.Load() > 0, c.wantSpans)
			expect.Equal(t, "free parts", len(splitter.free), maxParts-c.taken)
		})
	}
}

func TestCloseEndsThePartsInFlight(t *testing.T) {
	open := func(ctx context.Context, _ Span) (io.ReadCloser, error) {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	splitter := NewSplitter()
	body := splitter.Resume(t.Context(), whole([]byte("start")), 1<<30, open)
	expect.Must(body.Read(make([]byte, 1)))
	expect.Equal(t, "free parts while reading", len(splitter.free), maxParts-maxAhead)
	expect.OK(t, body.Close())
	expect.Equal(t, "free parts after Close", len(splitter.free), maxParts)
}

func TestCutThatCannotBeResumedIsAnError(t *testing.T) {
	open := func(context.Context, Span) (io.ReadCloser, error) { return nil, errors.New("gone") }
	_, err := io.ReadAll(NewSplitter().Resume(t.Context(), cut(make([]byte, 100)), 100, open))
	expect.Error(t, err, "broke off after 50 bytes: cut", "gone")
}
