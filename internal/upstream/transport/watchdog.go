package transport

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"time"
)

// SilenceError is the time-out of a host that did not send what was due.
type SilenceError struct{ Waited time.Duration }

func (e SilenceError) Error() string {
	return fmt.Sprintf("timed out: the host sent nothing for %s", e.Waited)
}

// Unwrap makes it a time-out to those who ask net.Error.
func (SilenceError) Unwrap() error { return context.DeadlineExceeded }

// watchdog ends a response whose body goes silent, for which net/http has no
// setting.
type watchdog struct {
	next             http.RoundTripper
	firstByte, stall time.Duration
}

func (w watchdog) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(req.Context())
	resp, err := w.next.RoundTrip(req.WithContext(ctx))
	if err != nil {
		cancel(nil)
		return nil, err
	}
	if resp.StatusCode == http.StatusSwitchingProtocols {
		cancel(nil) // The body is a connection of its own by now, and may be silent for good.
		return resp, nil
	}
	resp.Body = &watchedBody{body: resp.Body, cancel: cancel, limit: w.firstByte, stall: w.stall}
	return resp, nil
}

// watchedBody does not count the time between reads, so a slow consumer is no
// fault.
type watchedBody struct {
	body   io.ReadCloser
	cancel context.CancelCauseFunc
	// limit bounds the next read. It becomes stall once the body has begun.
	limit, stall time.Duration
}

func (b *watchedBody) Read(p []byte) (int, error) {
	limit := b.limit
	timer := time.AfterFunc(limit, func() { b.cancel(SilenceError{Waited: limit}) })
	defer timer.Stop()
	n, err := b.body.Read(p)
	if n > 0 {
		b.limit = b.stall
	}
	return n, err
}

func (b *watchedBody) Close() error {
	defer b.cancel(nil)
	return b.body.Close()
}
