package transport

import (
	"context"
	"errors"
	"io"
	"net/http"
	"testing"
	"testing/synctest"
	"time"
)

// slowServer sends one byte after each pause.
type slowServer struct {
	ctx    context.Context
	pauses []time.Duration
}

func (s *slowServer) RoundTrip(req *http.Request) (*http.Response, error) {
	s.ctx = req.Context()
	return &http.Response{Body: io.NopCloser(s)}, nil
}

func (s *slowServer) Read([]byte) (int, error) {
	if len(s.pauses) == 0 {
		return 0, io.EOF
	}
	select {
	case <-time.After(s.pauses[0]):
		s.pauses = s.pauses[1:]
		return 1, nil
	case <-s.ctx.Done():
		return 0, context.Cause(s.ctx)
	}
}

func TestWatchdog(t *testing.T) {
	const second = time.Second
	for name, c := range map[string]struct {
		pauses []time.Duration
		want   error
	}{
		"a slow start": {[]time.Duration{299 * second, 29 * second, 29 * second}, io.EOF},
		"no start":     {[]time.Duration{301 * second}, SilenceError{300 * second}},
		"a stall":      {[]time.Duration{0, 31 * second}, SilenceError{30 * second}},
	} {
		synctest.Test(t, func(t *testing.T) {
			w := watchdog{next: &slowServer{pauses: c.pauses}, firstByte: 300 * second, stall: 30 * second}
			resp, err := w.RoundTrip(new(http.Request))
			if err != nil {
				t.Fatal(err)
			}
			defer resp.Body.Close()
			for err == nil {
				time.Sleep(time.Hour) // A slow reader is no fault.
				_, err = resp.Body.Read(make([]byte, 1))
			}
			if !errors.Is(err, c.want) {
				t.Errorf("%s: got %v, want %v", name, err, c.want)
			}
		})
	}
}
