package fetch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/opencontainers/go-digest"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/upstream"
	"github.com/kreg-dev/kreg/internal/upstream/ranges"
)

// MismatchError reports bytes that are not those of their pin. It matches [upstream.ErrDigest].
type MismatchError struct {
	Pin api.Item
	Got string
}

func (e *MismatchError) Error() string {
	return fmt.Sprintf("%s has changed: kreg.lock pins %s, and the server now sends %s; "+
		"accept that with `kreg lock --update`, or bring the pinned bytes back with `kreg import`",
		e.Pin.Name, e.Pin.Digest, e.Got)
}

// Is matches [upstream.ErrDigest].
func (e *MismatchError) Is(target error) bool { return target == upstream.ErrDigest }

// Lasting asks for a pin at its lasting address and, if that does not give it, as request says.
// The caller checks the bytes.
func (c *Client) Lasting(ctx context.Context, pin api.Item, request Request) (*Response, error) {
	if pin.From == "" {
		return c.Do(ctx, request)
	}
	resp, err := c.Do(ctx, Request{URL: pin.From, Header: HeaderFor(request.URL, pin.From, request.Header)})
	if err == nil && (resp.StatusCode == http.StatusOK || resp.StatusCode == http.StatusPartialContent) {
		return resp, nil
	}
	if err == nil {
		discard(resp.Response)
	}
	return c.Do(ctx, request)
}

// Open reads a pinned file, in several ranges if it is large, and resumes after a cut.
// In place of io.EOF, bytes that do not match give a [MismatchError].
// header may hold credentials for the host of the pin's Name.
func (c *Client) Open(ctx context.Context, pin api.Item, header http.Header) (io.ReadCloser, error) {
	resp, err := c.Lasting(ctx, pin, RequestFor(pin, header))
	if err != nil {
		return nil, err
	}
	if err := resp.Err(); err != nil {
		discard(resp.Response)
		return nil, err
	}
	body := resp.Body
	// A server that compresses as it sends need not give the same bytes twice.
	if ranges.Offered(resp.Response) && resp.ContentLength == pin.Size && pin.Encoding == "" {
		body = c.splitter.Resume(ctx, body, pin.Size, c.openSpans(pin, header))
	}
	return &checkedBody{ReadCloser: body, pin: pin, digester: digest.SHA256.Digester()}, nil
}

// openSpans starts at the pin's address each time, since a signed one may have expired.
func (c *Client) openSpans(pin api.Item, header http.Header) ranges.Open {
	return func(ctx context.Context, span ranges.Span) (io.ReadCloser, error) {
		request := RequestFor(pin, header)
		request.Header.Set("Range", span.Header())
		resp, err := c.Lasting(ctx, pin, request)
		if err != nil {
			return nil, err
		}
		if err := span.Check(resp.Response); err != nil {
			discard(resp.Response)
			return nil, err
		}
		return resp.Body, nil
	}
}

// RequestFor returns the request that gives what an item's address has now.
func RequestFor(item api.Item, header http.Header) Request {
	request := Request{URL: item.Name, Header: header.Clone()}
	if request.Header == nil {
		request.Header = http.Header{}
	}
	if item.Accept != "" {
		request.Header.Set("Accept", item.Accept)
	}
	return request
}

type checkedBody struct {
	io.ReadCloser
	pin      api.Item
	digester digest.Digester
}

func (b *checkedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.digester.Hash().Write(p[:n])
	if !errors.Is(err, io.EOF) {
		return n, err
	}
	if got := b.digester.Digest().String(); got != b.pin.Digest {
		return n, &MismatchError{Pin: b.pin, Got: got}
	}
	return n, io.EOF
}
