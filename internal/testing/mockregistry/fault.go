package mockregistry

import (
	"context"
	"net/http"
	"slices"
	"time"
)

// Fault changes the answer to the requests that it matches, once they have
// passed authentication. The first fault that matches applies.
type Fault struct {
	// Method and Path select requests. Path is any part of the URL's path, such
	// as "/manifests/" or a digest. An empty string matches all.
	Method, Path string
	// Times is how often the fault applies. Zero means always.
	Times int

	// Delay comes before the answer, and Hang means that none comes.
	Delay time.Duration
	Hang  bool
	// Drop closes the connection with no answer.
	Drop bool
	// Status and Body replace the answer.
	Status int
	Body   string
	// Header sets headers of the answer. An empty value removes one.
	Header map[string]string

	// CutAfter closes the connection after so many bytes of the body.
	CutAfter int
	// StallAfter goes silent after so many bytes of the body, until Release is
	// closed or the client leaves.
	StallAfter int
	Release    <-chan struct{}
	// BytesPerSecond slows the body down.
	BytesPerSecond int
	// Corrupt changes the first byte of the body.
	Corrupt bool
}

// Fail adds a fault.
func (m *Registry) Fail(f Fault) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.faults = append(m.faults, &f)
}

// Heal removes all faults.
func (m *Registry) Heal() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.faults = nil
}

func (m *Registry) takeFault(r *http.Request) (Fault, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for i, f := range m.faults {
		if !matches(r.Method, r.URL.Path, f.Method, f.Path) {
			continue
		}
		f.Times--
		if f.Times == 0 {
			m.faults = slices.Delete(m.faults, i, i+1)
		}
		return *f, true
	}
	return Fault{}, false
}

func (f Fault) serve(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
	if f.Hang {
		<-r.Context().Done()
	}
	if f.Hang || f.Drop {
		panic(http.ErrAbortHandler)
	}
	sleep(r.Context(), f.Delay)
	faulty := &faultyWriter{ResponseWriter: w, ctx: r.Context(), fault: f}
	if f.Status == 0 {
		next(faulty, r)
		return
	}
	faulty.WriteHeader(f.Status)
	_, _ = faulty.Write([]byte(f.Body))
}

type faultyWriter struct {
	http.ResponseWriter
	ctx     context.Context
	fault   Fault
	started bool
	sent    int
}

func (w *faultyWriter) WriteHeader(status int) {
	w.started = true
	for key, value := range w.fault.Header {
		if value == "" {
			w.Header().Del(key)
		} else {
			w.Header().Set(key, value)
		}
	}
	w.ResponseWriter.WriteHeader(status)
}

func (w *faultyWriter) Write(p []byte) (int, error) {
	if !w.started {
		w.WriteHeader(http.StatusOK)
	}
	if w.fault.Corrupt && w.sent == 0 && len(p) > 0 {
		p = append([]byte{^p[0]}, p[1:]...)
	}
	for rest := p; len(rest) > 0; {
		n := w.chunkSize(len(rest))
		if _, err := w.ResponseWriter.Write(rest[:n]); err != nil {
			return len(p) - len(rest), err
		}
		rest = rest[n:]
		w.sent += n
		w.pause(n)
	}
	return len(p), nil
}

// chunkSize says how many of n bytes may be sent before the next pause.
func (w *faultyWriter) chunkSize(n int) int {
	const chunksPerSecond = 20
	untilCut := w.fault.CutAfter - w.sent
	untilStall := w.fault.StallAfter - w.sent
	throttled := (w.fault.BytesPerSecond + chunksPerSecond - 1) / chunksPerSecond
	for _, limit := range []int{untilCut, untilStall, throttled} {
		if limit > 0 {
			n = min(n, limit)
		}
	}
	return n
}

// pause does what is due after n more bytes.
func (w *faultyWriter) pause(n int) {
	f := w.fault
	if w.sent != f.CutAfter && w.sent != f.StallAfter && f.BytesPerSecond == 0 {
		return
	}
	_ = http.NewResponseController(w.ResponseWriter).Flush()
	switch w.sent {
	case f.CutAfter:
		panic(http.ErrAbortHandler)
	case f.StallAfter:
		select {
		case <-f.Release:
		case <-w.ctx.Done():
		}
	default:
		sleep(w.ctx, time.Duration(n)*time.Second/time.Duration(f.BytesPerSecond))
	}
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
