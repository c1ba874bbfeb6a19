package upstream

import (
	"bytes"
	"errors"
	"io"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/opencontainers/go-digest"

	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/mockregistry"
)

func storeLayer(mock *mockregistry.Server) (digest.Digest, []byte) {
	layer := expect.Must(mock.Image("t/app:1").Layers())[0]
	return digestOf(layer), expect.Must(io.ReadAll(expect.Must(layer.Compressed())))
}

func download(t *testing.T, r *Repository, d digest.Digest) ([]byte, error) {
	t.Helper()
	blob, err := r.Blob(t.Context(), d)
	if err != nil {
		return nil, err
	}
	defer blob.Close()
	return io.ReadAll(blob)
}

func TestBlobResumes(t *testing.T) {
	type (
		options = mockregistry.Options
		fault   = mockregistry.Fault
	)
	cut := fault{CutAfter: 1000, Times: 1}
	for name, c := range map[string]struct {
		mock   options
		faults []fault
	}{
		"cut again and again": {options{}, []fault{{CutAfter: 500}}},
		"range ignored":       {options{IgnoreRange: true}, []fault{cut, {CutAfter: 10, Times: 1}}},
		"wrong range":         {options{}, []fault{cut, {Times: 1, Status: 206, Body: "junk", Header: map[string]string{"Content-Range": "bytes 0-3/9"}}}},
		"failure in between":  {options{Token: true}, []fault{cut, {Times: 1, Status: 503}}},
		"silence":             {options{}, []fault{{StallAfter: 1000, Times: 1}}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			mock := mockregistry.Start(t, c.mock)
			d, want := storeLayer(mock)
			for _, f := range c.faults {
				f.Path = "/blobs/"
				mock.Fail(f)
			}
			r := newClient(t, Options{AllowPrivate: true, Timeout: 4 * time.Second}).Repository(mock.Host, "t/app")
			if got, err := download(t, r, d); err != nil || !bytes.Equal(got, want) {
				t.Fatalf("%d of %d bytes, error %v", len(got), len(want), err)
			}
			ranges := 0
			for _, req := range mock.Requests() {
				ranges += strings.Count(req.Header.Get("Range"), "bytes=1000-")
			}
			if ranges == 0 || mock.Count("HEAD", "") != 0 {
				t.Errorf("requests: %v", mock.Requests())
			}
		})
	}
}

func TestBlobFailures(t *testing.T) {
	mock := mockregistry.Start(t, mockregistry.Options{IgnoreRange: true})
	d, content := storeLayer(mock)
	r := repositoryAt(t, Upstream{URL: mock.URL})
	mock.Fail(mockregistry.Fault{Corrupt: true, Times: 1})
	if got, err := download(t, r, d); !errors.Is(err, ErrDigest) || len(got) == len(content) {
		t.Errorf("corrupt: %d bytes, error %v", len(got), err)
	}
	mock.Fail(mockregistry.Fault{CutAfter: 100})
	if _, err := download(t, r, d); err == nil || !strings.Contains(err.Error(), "broke off after 100 bytes") {
		t.Errorf("no progress: %v", err)
	}
}

func TestBlobStreams(t *testing.T) {
	mock := mockregistry.Start(t, mockregistry.Options{})
	d, want := storeLayer(mock)
	release := make(chan struct{})
	mock.Fail(mockregistry.Fault{StallAfter: 100, Release: release})
	blob := expect.Must(repositoryAt(t, Upstream{URL: mock.URL}).Blob(t.Context(), d))
	defer blob.Close()
	head := expect.Must(io.ReadAll(io.LimitReader(blob, 100)))
	close(release)
	if got := append(head, expect.Must(io.ReadAll(blob))...); !bytes.Equal(got, want) || blob.Size != int64(len(want)) {
		t.Errorf("got %d bytes and size %d, want %d", len(got), blob.Size, len(want))
	}
}

func TestBlobFromCDN(t *testing.T) {
	cdn := httptest.NewUnstartedServer(nil)
	mock := mockregistry.Start(t, mockregistry.Options{Token: true, RedirectBlobs: "http://" + cdn.Listener.Addr().String()})
	cdn.Config.Handler = mock.CDN()
	cdn.Start()
	defer cdn.Close()
	d, want := storeLayer(mock)
	r := repositoryAt(t, Upstream{URL: mock.URL})
	mock.Fail(mockregistry.Fault{Path: "/cdn/", CutAfter: 1000, Times: 1})
	if got, err := download(t, r, d); err != nil || !bytes.Equal(got, want) {
		t.Errorf("%d bytes, error %v", len(got), err)
	}
	for _, f := range []mockregistry.Fault{{Status: 403, Body: "bad signature=cdn-secret"}, {Drop: true}} {
		f.Path = "/cdn/"
		mock.Heal()
		mock.Fail(f)
		if _, err := download(t, r, d); err == nil || strings.Contains(err.Error(), "cdn-secret") || !strings.Contains(err.Error(), cdn.URL) {
			t.Errorf("got %v, want the CDN's address without the signature", err)
		}
	}
}

func TestBlobIsCutOffAtItsSize(t *testing.T) {
	const content = "a layer"
	endless := strings.Repeat("x", 1<<20)
	for name, c := range map[string]struct {
		body, length string
		want         error
	}{
		"more after it":            {content + endless, "", nil},
		"more after it, announced": {content + "xx", "9", nil},
		"something longer":         {endless, "", ErrDigest},
		"something shorter":        {"a", "1", ErrDigest},
	} {
		t.Run(name, func(t *testing.T) {
			mock := mockregistry.Start(t, mockregistry.Options{})
			mock.Fail(mockregistry.Fault{Status: 200, Body: c.body, Header: map[string]string{"Content-Length": c.length}})
			var got []byte
			blob, err := repositoryAt(t, Upstream{URL: mock.URL}).SizedBlob(t.Context(), digest.FromString(content), int64(len(content)))
			if err == nil {
				defer blob.Close()
				got, err = io.ReadAll(blob)
			}
			if !errors.Is(err, c.want) || len(got) > len(content) || (string(got) == content) != (c.want == nil) {
				t.Errorf("got %d bytes and %v, want %v", len(got), err, c.want)
			}
		})
	}
}
