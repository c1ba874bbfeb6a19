package server_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/opencontainers/go-digest"

	"github.com/kreg-dev/kreg/internal/server"
	"github.com/kreg-dev/kreg/internal/server/store"
	"github.com/kreg-dev/kreg/internal/testing/expect"
)

// attach returns a new image whose subject is given.
func attach(subject v1.Image) v1.Image {
	image := mutate.ConfigMediaType(mutate.MediaType(newImage(), types.OCIManifestSchema1), types.OCIConfigJSON)
	return mutate.Subject(image, *expect.Must(partial.Descriptor(subject))).(v1.Image)
}

func manifestOf(config string, layers ...string) string {
	descriptor := func(d string) string { return `{"mediaType":"application/octet-stream","size":1,"digest":"` + d + `"}` }
	descriptors := make([]string, len(layers))
	for i, layer := range layers {
		descriptors[i] = descriptor(layer)
	}
	return `{"schemaVersion":2,"config":` + descriptor(config) + `,"layers":[` + strings.Join(descriptors, ",") + `]}`
}

func indexOf(child string) string {
	return fmt.Sprintf(`{"schemaVersion":2,"manifests":[{"mediaType":%q,"size":%d,"digest":%q}]}`, types.OCIImageIndex, len(child), digest.FromString(child))
}

func TestChunkedUpload(t *testing.T) {
	t.Parallel()
	k := start(t, server.Options{})
	at := k.want(202, "POST", "/v2/app/blobs/uploads/", "").header.Get("Location")
	k.want(202, "PATCH", at, "hello ", "Content-Range", "0-5")
	k.want(416, "PATCH", at, "late", "Content-Range", "9-12")
	k.want(400, "PATCH", at, "short", "Content-Range", "6-99")
	k.want(404, "PATCH", strings.Replace(at, "/app/", "/other/", 1), "x")
	expect.Equal(t, "range", k.want(204, "GET", at, "").header.Get("Range"), "0-5")

	d := digest.SHA512.FromString("hello world").String()
	blob := k.want(201, "PUT", at+"?digest="+d, "world").header.Get("Location")
	expect.Equal(t, "blob", k.want(200, "GET", blob, "").body, "hello world")
	expect.Equal(t, "range", k.want(206, "GET", blob, "", "Range", "bytes=6-").body, "world")
	k.want(404, "GET", at, "")
}

func TestStoredBlobIsSharedUntilDeletedFromARepository(t *testing.T) {
	t.Parallel()
	k := start(t, server.Options{})
	d := k.upload("one", "shared")
	k.want(200, "HEAD", "/v2/two/blobs/"+d, "")
	manifest := k.want(201, "PUT", "/v2/two/manifests/1", manifestOf(d)).header.Get("Docker-Content-Digest")
	k.want(201, "POST", "/v2/three/blobs/uploads/?from=nowhere&mount="+d, "")
	k.want(404, "HEAD", "/v2/two/blobs/"+manifest, "")
	k.want(404, "HEAD", "/v2/three/manifests/"+manifest, "")

	k.want(202, "DELETE", "/v2/one/blobs/"+d, "")
	k.want(404, "HEAD", "/v2/one/blobs/"+d, "")
	k.want(400, "PUT", "/v2/one/manifests/1", manifestOf(d))
	k.want(200, "GET", "/v2/two/blobs/"+d, "")
	k.upload("one", "shared")
	k.want(200, "GET", "/v2/one/blobs/"+d, "")
}

func TestManifestIsServedAsItWasSent(t *testing.T) {
	t.Parallel()
	k := start(t, server.Options{})
	body := "  " + indexOf("an absent child") + "\r\n"
	for _, d := range []string{digest.FromString(body).String(), digest.SHA512.FromString(body).String()} {
		k.want(201, "PUT", "/v2/app/manifests/"+d, body)
		got := k.want(200, "GET", "/v2/app/manifests/"+d, "", "Accept", string(types.DockerManifestSchema2))
		expect.Equal(t, "manifest", []string{got.body, got.header.Get("Content-Type"), got.header.Get("Docker-Content-Digest")},
			[]string{body, string(types.OCIImageIndex), d})
		k.want(206, "GET", "/v2/app/manifests/"+d, "", "Range", "bytes=0-")
		k.want(304, "GET", "/v2/app/manifests/"+d, "", "If-None-Match", `"`+d+`"`)
	}
}

func TestReferrersAreListedAndFiltered(t *testing.T) {
	t.Parallel()
	k := start(t, server.Options{})
	image := newImage()
	signature := attach(image)
	k.push("app@"+digestOf(signature), signature)
	path := "/v2/app/referrers/" + digestOf(image)
	expect.Contains(t, k.want(200, "GET", path, "").body, digestOf(signature), string(types.OCIConfigJSON))
	filtered := k.want(200, "GET", path+"?artifactType=other", "")
	expect.Contains(t, filtered.body+filtered.header.Get("OCI-Filters-Applied"), `"manifests":[]`, "}artifactType")
	k.want(202, "DELETE", "/v2/app/manifests/"+digestOf(signature), "")
	expect.Contains(t, k.want(200, "GET", path, "").body, `"manifests":[]`)
}

func TestListsArePaged(t *testing.T) {
	t.Parallel()
	k := start(t, server.Options{})
	expect.Contains(t, k.want(200, "GET", "/v2/_catalog", "").body, `[]`)
	k.want(404, "GET", "/v2/a/tags/list", "")
	for _, name := range []string{"a/manifests/2", "a/manifests/1", "a/manifests/3", "a/b/manifests/1", "tags/list/manifests/1"} {
		k.want(201, "PUT", "/v2/"+name, indexOf(""))
	}
	expect.Contains(t, k.want(200, "GET", "/v2/_catalog?last=a", "").body, `["a/b","tags/list"]`)
	page := k.want(200, "GET", "/v2/a/tags/list?n=1&last=1", "")
	expect.Contains(t, page.body+page.header.Get("Link"), `["2"]`, "last=2")
	expect.Equal(t, "last page's link", k.want(200, "GET", "/v2/a/tags/list?n=1&last=2", "").header.Get("Link"), "")
	k.want(400, "GET", "/v2/a/tags/list?n=-1", "")
}

func TestBadPushIsRefusedAndStoresNothing(t *testing.T) {
	t.Parallel()
	outer := t.TempDir()
	k := start(t, server.Options{Dir: filepath.Join(outer, "data")})
	absent, index := digest.FromString("absent").String(), indexOf("")
	for _, c := range []struct {
		status           int
		path, body, text string
	}{
		{413, "app/manifests/1", strings.Repeat(" ", store.MaxManifestSize) + index, "4 MiB"},
		{400, strings.Repeat("a", 256) + "/manifests/1", index, "limit is 255"},
		{400, "app/manifests/" + strings.Repeat("t", 129), index, "limit is 128"},
		{400, "App/manifests/1", index, "lower-case"},
		{400, "../../../../../x/manifests/1", index, "NAME_INVALID"},
		{400, "app/%2e%2e/%2e%2e/manifests/1", index, "NAME_INVALID"},
		{400, "app/_manifests/manifests/1", index, "NAME_INVALID"},
		{400, "app/manifests/1?ns=../..", index, "NAME_INVALID"},
		{400, "app/manifests/..", index, "not a tag"},
		{400, "app/manifests/sha256:..", index, "DIGEST_INVALID"},
		{400, "app/manifests/" + absent, index, "DIGEST_INVALID"},
		{400, "app/manifests/1", "not JSON", "MANIFEST_INVALID"},
		{400, "app/manifests/1", `{"schemaVersion":1}`, "schema 1"},
		{400, "app/manifests/1", `{"schemaVersion":2}`, "MANIFEST_"},
		{400, "app/manifests/1", `{"schemaVersion":2,"mediaType":"text/html"}`, "MANIFEST_INVALID"},
		{400, "app/manifests/1", manifestOf("sha256:../../x"), "MANIFEST_INVALID"},
		{400, "app/manifests/1", manifestOf(absent), "MANIFEST_BLOB_UNKNOWN"},
	} {
		expect.Contains(t, k.want(c.status, "PUT", "/v2/"+c.path, c.body).body, c.text)
	}
	k.want(400, "PUT", "/v2/app/manifests/1", index, "Content-Type", string(types.OCIManifestSchema1))
	expect.Contains(t, k.want(400, "POST", "/v2/app/blobs/uploads/?digest="+absent, "present").body, "DIGEST_INVALID")
	expect.Equal(t, "stored files", filesIn(k.opts.Dir, "docker"), nil)
	expect.Equal(t, "entries beside the data directory", len(expect.Must(os.ReadDir(outer))), 1)
}

func TestIndexNestingIsLimited(t *testing.T) {
	t.Parallel()
	k := start(t, server.Options{})
	index := ""
	for range store.MaxIndexDepth {
		index = indexOf(index)
		k.want(201, "PUT", "/v2/app/manifests/1", index)
	}
	expect.Contains(t, k.want(400, "PUT", "/v2/app/manifests/1", indexOf(index)).body, "nested more than 8")
}

func TestUploadsInProgressAreLimited(t *testing.T) {
	t.Parallel()
	k := start(t, server.Options{})
	var last string
	for range 1000 {
		last = k.want(202, "POST", "/v2/app/blobs/uploads/", "").header.Get("Location")
	}
	expect.Contains(t, k.want(429, "POST", "/v2/app/blobs/uploads/", "").body, "1000 uploads are in progress")
	k.want(204, "DELETE", last, "")
	k.want(202, "POST", "/v2/app/blobs/uploads/", "")
}
