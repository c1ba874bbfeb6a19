package oci

import (
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kreg-dev/kreg/internal/image/imageref"
)

func TestParseRoute(t *testing.T) {
	for path, want := range map[string]route{
		"a/manifests/1":                 {"a", manifests, "1"},
		"manifests/manifests/manifests": {"manifests", manifests, "manifests"},
		"a/blobs/uploads/manifests/1":   {"a/blobs/uploads", manifests, "1"},
		"a/blobs/blobs/uploads/":        {"a/blobs", uploads, ""},
		"a/blobs/uploads":               {"a", uploads, ""},
		"a/blobs/uploads/id":            {"a", uploads, "id"},
		"a/tags/list/tags/list":         {"a/tags/list", tags, "list"},
		"a/referrers/d":                 {"a", referrers, "d"},
	} {
		if got, ok := parseRoute(path); !ok || got != want {
			t.Errorf("parseRoute(%q) = %+v, %v; want %+v", path, got, ok, want)
		}
	}
	for _, path := range []string{"", "a", "manifests/1", "/manifests/1", "a/tags/other", "a/uploads/id", "blobs/uploads/id"} {
		if got, ok := parseRoute(path); ok {
			t.Errorf("parseRoute(%q) = %+v", path, got)
		}
	}
}

func FuzzRoute(f *testing.F) {
	f.Add("a/b/manifests/1", "")
	f.Add("../a/blobs/uploads/x", "quay.io")
	f.Add("nginx/tags/list", "Index.Docker.io")
	f.Add("a/blobs/sha256:0", "..:1")
	f.Add("a/referrers/x", "host:5000/..")
	f.Fuzz(func(t *testing.T, path, ns string) {
		found, ok := parseRoute(path)
		if !ok {
			return
		}
		if !strings.HasPrefix(path, found.name+"/") || !strings.HasSuffix(path, found.reference) {
			t.Fatalf("%q was read as %+v", path, found)
		}
		repo, err := repository(&http.Request{Host: "kreg:5001"}, found.name, ns)
		if err == nil && (!filepath.IsLocal(repo) || filepath.ToSlash(filepath.Clean(repo)) != repo || imageref.Canonical(repo) != repo) {
			t.Fatalf("%q with ns=%q is the repository %q", path, ns, repo)
		}
	})
}

func FuzzChunkRange(f *testing.F) {
	for _, seed := range []string{"0-5", "bytes 6-9/10", "5-4", "5-3", "-1-3", "0--1", "0-9223372036854775807", "", "1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, header string) {
		start, length, ok := parseChunkRange(header)
		if !ok {
			return
		}
		if start < 0 || start+length < start {
			t.Fatalf("%q is %d bytes from %d", header, length, start)
		}
		if s, l, ok := parseChunkRange(fmt.Sprintf("%d-%d", start, start+length-1)); !ok || s != start || l != length {
			t.Fatalf("%q does not survive being written out", header)
		}
	})
}

func FuzzNamespace(f *testing.F) {
	for _, query := range []string{"", "ns=", "ns=quay.io", "ns=localhost%3A5001", "ns=a&ns=b", "n=1&ns=a", "ns=a;b", "ns=a+b", "ns=a=b", "xns=a"} {
		f.Add(query)
	}
	f.Fuzz(func(t *testing.T, query string) {
		u := &url.URL{RawQuery: query}
		if got, want := namespace(u), u.Query().Get("ns"); got != want {
			t.Errorf("got %q, and net/url reads %q", got, want)
		}
	})
}
