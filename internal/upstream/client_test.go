package upstream

import (
	"encoding/pem"
	"errors"
	"io"
	"log"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/opencontainers/go-digest"
	"golang.org/x/net/http/httpproxy"

	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/mockregistry"
)

func newClient(t *testing.T, opts Options) *Client {
	t.Helper()
	if opts.Proxy == nil {
		opts.Proxy = &httpproxy.Config{}
	}
	c, err := New(opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c
}

// repositoryAt is quay.io/t/app, served at u.
func repositoryAt(t *testing.T, u Upstream) *Repository {
	t.Helper()
	return newClient(t, Options{Upstreams: map[string]Upstream{"quay.io": u}}).Repository("quay.io", "t/app")
}

func digestOf(content interface{ Digest() (v1.Hash, error) }) digest.Digest {
	return digest.Digest(expect.Must(content.Digest()).String())
}

func TestAddresses(t *testing.T) {
	c := newClient(t, Options{
		Upstreams: map[string]Upstream{
			"quay.io": {URL: "https://Mirror.test/proxy/quay/"},
			"ghcr.io": {URL: "http://mirror.test:8080/v2/ghcr"},
			"gcr.io":  {URL: "localhost:5000"},
		},
		Parent: Upstream{URL: "harbor.test/cache"},
	})
	for want, r := range map[string]*Repository{
		"https://registry-1.docker.io/v2/library/busybox":        c.Repository("docker.io", "busybox"),
		"https://other.test:5000/v2/app":                         c.Repository("other.test:5000", "app"),
		"https://mirror.test/v2/proxy/quay/t/app":                c.Repository("quay.io", "t/app"),
		"http://mirror.test:8080/v2/ghcr/t/app":                  c.Repository("ghcr.io", "t/app"),
		"http://localhost:5000/v2/t/app":                         c.Repository("gcr.io", "t/app"),
		"https://harbor.test/v2/cache/docker.io/library/busybox": c.Parent("docker.io", "busybox"),
		"https://harbor.test/v2/cache/other.test__5000/app":      c.Parent("other.test:5000", "app"),
	} {
		if got := expect.Must(r.request("GET", "manifests", "1")).url.String(); got != want+"/manifests/1" {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	for _, bad := range [][3]string{{"a@b.test", "app", "1"}, {"a.test/x", "app", "1"}, {"a.test", "../app", "1"}, {"a.test", "app", "../1"}} {
		if _, err := c.Repository(bad[0], bad[1]).request("GET", "manifests", bad[2]); err == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
	for _, bad := range []string{"", "ftp://a.test", "https://me:hunter2@a.test", "a.test?key=hunter2", "a.test/Upper", "http://"} {
		if _, err := ParseURL(bad); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("ParseURL(%q): %v", bad, err)
		}
	}
}

func TestManifestQuirks(t *testing.T) {
	wrong := digest.FromString("other").String()
	for name, c := range map[string]struct {
		fault mockregistry.Fault
		gets  int
	}{
		"a good HEAD is enough": {},
		"no digest":             {mockregistry.Fault{Header: map[string]string{"Docker-Content-Digest": ""}}, 1},
		"no HEAD":               {mockregistry.Fault{Method: "HEAD", Status: 405}, 1},
		"a general type":        {mockregistry.Fault{Header: map[string]string{"Content-Type": "text/plain"}}, 1},
		"a wrong digest on GET": {mockregistry.Fault{Method: "GET", Header: map[string]string{"Docker-Content-Digest": wrong}}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			mock := mockregistry.Start(t, mockregistry.Options{})
			index := mock.Index("t/app:1", "linux/amd64")
			mock.Fail(c.fault)
			r := repositoryAt(t, Upstream{URL: mock.URL})
			want := Descriptor{string(expect.Must(index.MediaType())), digestOf(index), expect.Must(index.Size())}
			if got := expect.Must(r.Head(t.Context(), "1")); got != want || mock.Count("GET", "") != c.gets {
				t.Errorf("got %v after %d GETs, want %v after %d", got, mock.Count("GET", ""), want, c.gets)
			}
			if got := expect.Must(r.Manifest(t.Context(), "1")); got.Descriptor != want || digest.FromBytes(got.Body) != want.Digest {
				t.Errorf("got %v, want %v", got.Descriptor, want)
			}
			if accept := mock.Requests()[0].Header.Get("Accept"); strings.Count(accept, "application/vnd.") != 4 {
				t.Errorf("Accept: %s", accept)
			}
		})
	}
}

func TestFailures(t *testing.T) {
	type fault = mockregistry.Fault
	for name, c := range map[string]struct {
		fault    fault
		is       error
		text     string
		requests int
	}{
		"passing 502":   {fault: fault{Status: 502, Times: 2}, requests: 3},
		"dropped":       {fault: fault{Drop: true, Times: 1}, requests: 2},
		"cut body":      {fault: fault{CutAfter: 9, Times: 1}, requests: 2},
		"brief 429":     {fault: fault{Status: 429, Times: 1, Header: map[string]string{"Retry-After": "310.5µs"}}, requests: 2},
		"lasting 500":   {fault{Status: 500, Body: "it\x1b\nbroke"}, nil, "500 Internal Server Error: it broke", 3},
		"long 429":      {fault{Status: 429, Header: map[string]string{"Retry-After": "3600"}}, ErrRateLimited, "retry after 1h", 1},
		"spent quota":   {fault{Status: 429, Header: map[string]string{"Ratelimit-Remaining": "0;w=21600"}}, ErrRateLimited, "quota", 1},
		"missing":       {fault{Status: 404, Body: `{"errors":[{"code":"X","message":"gone"}]}`}, ErrNotFound, "X: gone", 1},
		"corrupt":       {fault{Corrupt: true}, ErrDigest, "got sha256:", 1},
		"schema1":       {fault{Status: 200, Body: `{"schemaVersion":1,"signatures":[]}`}, ErrSchema1, "schema1", 1},
		"huge":          {fault{Status: 200, Body: strings.Repeat(" ", maxManifest+1)}, nil, "limit of 4 MiB", 1},
		"redirect loop": {fault{Status: 302, Header: map[string]string{"Location": "/again"}}, nil, "redirects", 11},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			mock := mockregistry.Start(t, mockregistry.Options{})
			img := mock.Image("t/app:1")
			mock.Fail(c.fault)
			_, err := repositoryAt(t, Upstream{URL: mock.URL}).Manifest(t.Context(), digestOf(img).String())
			if (err == nil) != (c.text == "") || err != nil && !strings.Contains(err.Error(), c.text) || c.is != nil && !errors.Is(err, c.is) {
				t.Errorf("got %v, want %q (%v)", err, c.text, c.is)
			}
			if got := mock.Count("", ""); got != c.requests {
				t.Errorf("%d requests, want %d", got, c.requests)
			}
		})
	}
}

func TestLoginPageIsNoManifest(t *testing.T) {
	mock := mockregistry.Start(t, mockregistry.Options{})
	mock.Fail(mockregistry.Fault{Status: 200, Body: "<html>Sign in</html>"})
	if _, err := repositoryAt(t, Upstream{URL: mock.URL}).Head(t.Context(), "1"); err == nil || !strings.Contains(err.Error(), "not a manifest") {
		t.Errorf("got %v", err)
	}
}

func TestHungUpstreamIsGivenUp(t *testing.T) {
	mock := mockregistry.Start(t, mockregistry.Options{})
	mock.Fail(mockregistry.Fault{Hang: true})
	r := newClient(t, Options{AllowPrivate: true, Timeout: 100 * time.Millisecond}).Repository(mock.Host, "t/app")
	_, headErr := r.Head(t.Context(), "1")
	_, blobErr := r.Blob(t.Context(), digest.FromString("x"))
	for _, err := range []error{headErr, blobErr} {
		if err == nil || !strings.Contains(err.Error(), mock.Host) {
			t.Errorf("got %v, want a time-out that names the host", err)
		}
	}
}

func TestExtraCAs(t *testing.T) {
	mock := mockregistry.Start(t, mockregistry.Options{Token: true})
	mock.Image("t/app:1")
	server := httptest.NewUnstartedServer(mock)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	opts := Options{Upstreams: map[string]Upstream{"quay.io": {URL: server.URL}}}
	if _, err := newClient(t, opts).Repository("quay.io", "t/app").Head(t.Context(), "1"); err == nil || !strings.Contains(err.Error(), "caFiles") {
		t.Errorf("without the CA: %v", err)
	}
	opts.CAs = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	if _, err := newClient(t, opts).Repository("quay.io", "t/app").Head(t.Context(), "1"); err != nil {
		t.Errorf("with the CA: %v", err)
	}
	if _, err := New(Options{CAs: []byte("not PEM")}); err == nil {
		t.Error("a CA file with no certificate was accepted")
	}
}

func TestTags(t *testing.T) {
	mock := mockregistry.Start(t, mockregistry.Options{Token: true, TagsPerPage: 2})
	want := []string{"a", "b", "c", "d", "e"}
	for _, tag := range want {
		mock.Image("t/app:" + tag)
	}
	r := repositoryAt(t, Upstream{URL: mock.URL})
	if got := expect.Must(r.Tags(t.Context())); !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
	mock.Fail(mockregistry.Fault{Header: map[string]string{"Link": `<?again>; rel="next"`}})
	if _, err := r.Tags(t.Context()); err == nil || !strings.Contains(err.Error(), "has not ended") {
		t.Errorf("a circular list: %v", err)
	}
}

func TestReferrers(t *testing.T) {
	for _, noAPI := range []bool{false, true} {
		mock := mockregistry.Start(t, mockregistry.Options{NoReferrers: noAPI})
		img := mock.Image("t/app:1")
		r := repositoryAt(t, Upstream{URL: mock.URL})
		if got := expect.Must(r.Referrers(t.Context(), digestOf(img))); len(got) != 0 {
			t.Errorf("noAPI=%t: got %v, want none", noAPI, got)
		}
		signature := mutate.Subject(empty.Image, *expect.Must(partial.Descriptor(img))).(v1.Image)
		if err := mock.Put("t/app:sig", signature); err != nil {
			t.Fatal(err)
		}
		if got := expect.Must(r.Referrers(t.Context(), digestOf(img))); len(got) != 1 || got[0].Digest != expect.Must(signature.Digest()) {
			t.Errorf("noAPI=%t: got %v, want the signature", noAPI, got)
		}
	}
}

func TestFailedHeadKeepsItsReason(t *testing.T) {
	const body = `{"errors":[{"code":"DENIED","message":"your address is blocked"}]}`
	for _, status := range []int{400, 401, 403, 429, 503} {
		mock := mockregistry.Start(t, mockregistry.Options{})
		mock.Fail(mockregistry.Fault{Status: status, Body: body, Header: map[string]string{"Retry-After": "3600"}})
		_, err := repositoryAt(t, Upstream{URL: mock.URL}).Head(t.Context(), "1")
		expect.Error(t, err, strconv.Itoa(status), "your address is blocked")
		expect.Equal(t, "GETs", mock.Count("GET", ""), 1)
	}
}

func TestHeadOfAMissingTagCostsNoGet(t *testing.T) {
	mock := mockregistry.Start(t, mockregistry.Options{})
	_, err := repositoryAt(t, Upstream{URL: mock.URL}).Head(t.Context(), "1")
	if !errors.Is(err, ErrNotFound) || mock.Count("GET", "") != 0 {
		t.Errorf("got %v after %v", err, mock.Requests())
	}
}

func TestHeadThatOnlyGetMayAnswer(t *testing.T) {
	mock := mockregistry.Start(t, mockregistry.Options{})
	img := mock.Image("t/app:1")
	mock.Fail(mockregistry.Fault{Method: "HEAD", Status: 403})
	got, err := repositoryAt(t, Upstream{URL: mock.URL}).Head(t.Context(), "1")
	expect.OK(t, err)
	expect.Equal(t, "the digest", got.Digest, digestOf(img))
}

func TestTagListIsWholeOrAnError(t *testing.T) {
	for name, secondPage := range map[string]mockregistry.Fault{
		"gone":         {Status: 404},
		"refused":      {Status: 403},
		"failing":      {Status: 500},
		"cut":          {CutAfter: 5},
		"no JSON":      {Status: 200, Body: "<html>"},
		"error in 200": {Status: 200, Body: `{"errors":[{"code":"UNKNOWN"}]}`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			mock := mockregistry.Start(t, mockregistry.Options{TagsPerPage: 1})
			mock.Image("t/app:a")
			mock.Image("t/app:b")
			mock.Fail(mockregistry.Fault{Times: 1})
			mock.Fail(secondPage)
			tags, err := repositoryAt(t, Upstream{URL: mock.URL}).Tags(t.Context())
			if tags != nil || err == nil || errors.Is(err, ErrNotFound) || errors.Is(err, ErrDenied) {
				t.Errorf("got %v and %v, want a failure that cannot pass for an empty list", tags, err)
			}
		})
	}
}
