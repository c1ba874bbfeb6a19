package server_test

import (
	"net/http/httptest"
	"testing"

	"github.com/distribution/distribution/v3/configuration"
	"github.com/distribution/distribution/v3/registry/handlers"
	_ "github.com/distribution/distribution/v3/registry/storage/driver/filesystem"
	"github.com/opencontainers/go-digest"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/server"
	"github.com/kreg-dev/kreg/internal/server/cache"
	"github.com/kreg-dev/kreg/internal/testing/expect"
)

// startStock serves dir with distribution's own handlers and driver.
func startStock(t *testing.T, dir string) peer {
	config := &configuration.Configuration{Storage: configuration.Storage{
		"filesystem":  {"rootdirectory": dir},
		"maintenance": {"uploadpurging": map[any]any{"enabled": false}},
	}}
	config.HTTP.Secret, config.HTTP.RelativeURLs, config.Catalog.MaxEntries = "test", true, 100
	listener := httptest.NewServer(handlers.NewApp(t.Context(), config))
	t.Cleanup(listener.Close)
	return dial(t, listener.Listener.Addr().String())
}

func TestStockRegistryServesTheStore(t *testing.T) {
	t.Parallel()
	k, mock := startCache(t, cache.Options{})
	image, index, standIn := newImage(), newIndex(), newImage()
	k.push("app:1", newImage())
	k.push("app:1", image)
	k.push("sharing:1", image)
	k.push("app:index", index)
	cached := mock.Index("t/app:1", "linux/amd64", "linux/arm64")
	k.wantPull("quay.io/t/app:1", cached)
	k.wantPull("quay.io/t/app:2", mock.Image("t/app:2"))
	k.push("quay.io/t/app:2", standIn)
	check(mock.Put("t/sharing:1", image))
	k.wantPull("quay.io/t/sharing:1", image)
	k.prune(api.Prune{})
	k.stop()

	stock := startStock(t, k.opts.Dir)
	for name, want := range map[string]digester{
		"app:1": image, "sharing:1": image, "app:index": index,
		"quay.io/t/app:1": cached, "quay.io/t/app:2": standIn, "quay.io/t/sharing:1": image,
	} {
		stock.wantPull(name, want)
	}
	expect.Contains(t, stock.want(200, "GET", "/v2/_catalog", "").body, `["app","quay.io/t/app","quay.io/t/sharing","sharing"]`)
	expect.Contains(t, stock.want(200, "GET", "/v2/quay.io/t/app/tags/list?n=9", "").body, `["1","2"]`)
}

func TestServesTheStoreOfAStockRegistry(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	stock := startStock(t, dir)
	image, index, byDigest := newImage(), newIndex(), newImage()
	signature := attach(image)
	stock.push("org/app:1", image)
	stock.push("org/app:index", index)
	stock.push("org/app@"+digestOf(byDigest), byDigest)
	stock.push("org/app@"+digestOf(signature), signature) // listed under a tag, for want of the referrers API
	long := digest.SHA512.FromString("long").String()
	stock.want(201, "PUT", stock.want(202, "POST", "/v2/long/blobs/uploads/", "").header.Get("Location")+"&digest="+long, "long")
	stock.want(201, "PUT", "/v2/long/manifests/1", manifestOf(long), "Content-Type", "application/vnd.oci.image.manifest.v1+json")

	k := start(t, server.Options{Dir: dir})
	expect.Equal(t, "freed", k.prune(api.Prune{}).FreedBytes, 0)
	k.wantPull("org/app:1", image)
	k.wantPull("org/app:index", index)
	k.wantPull("org/app@"+digestOf(byDigest), byDigest)
	expect.Contains(t, k.want(200, "GET", "/v2/org/app/referrers/"+digestOf(image), "").body, digestOf(signature))
	expect.Equal(t, "sha512 blob", k.want(200, "GET", "/v2/long/blobs/"+long, "").body, "long")
}
