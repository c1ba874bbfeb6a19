package upstream

import (
	"bytes"
	"crypto/rand"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/kreg-dev/kreg/internal/testing/expect"
)

func TestCommandsReadALargeBlobInRanges(t *testing.T) {
	data := make([]byte, 13<<20)
	expect.Must(rand.Read(data))
	hash, size, err := v1.SHA256(bytes.NewReader(data))
	expect.OK(t, err)
	for name, fault := range map[string]func(r *http.Request) (fails bool){
		"served":  func(*http.Request) bool { return false },
		"ignored": func(r *http.Request) bool { r.Header.Del("Range"); return false },
		"a later one fails": func(r *http.Request) bool {
			return strings.HasPrefix(r.Header.Get("Range"), "bytes=8388608-12")
		},
	} {
		t.Run(name, func(t *testing.T) {
			var ranges atomic.Int64
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.Header.Get("Range") != "" {
					ranges.Add(1)
				}
				if fault(r) {
					w.WriteHeader(http.StatusServiceUnavailable)
					return
				}
				http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
			}))
			defer server.Close()
			repository := newClient(t, Options{AllowPrivate: true}).Repository(server.Listener.Addr().String(), "t/app")
			blob := expect.Must(repository.Images().Blob(t.Context(), v1.Descriptor{Digest: hash, Size: size}))
			defer blob.Close()
			expect.Equal(t, "the same bytes", bytes.Equal(expect.Must(io.ReadAll(blob)), data), true)
			expect.Equal(t, "ranges were asked for", ranges.Load() > 0, true)
		})
	}
}
