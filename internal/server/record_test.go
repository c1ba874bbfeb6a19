package server_test

import (
	"fmt"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/server"
	"github.com/kreg-dev/kreg/internal/server/cache"
	"github.com/kreg-dev/kreg/internal/testing/expect"
)

// record returns "NAME SOURCE [CLUSTER]" for each row.
func (k *kreg) record() (rows []string) {
	for _, pull := range expect.Must(k.Pulls(k.t.Context())) {
		rows = append(rows, strings.TrimSpace(fmt.Sprint(pull.Name, " ", pull.Source, " ", pull.Cluster)))
	}
	return rows
}

// nodePull sends what containerd sends for the first platform of an index in quay.io/t/app, and returns the bytes.
func (k *kreg) nodePull(cluster, reference string, index v1.ImageIndex) (bytes int64) {
	get := func(method, path string) {
		bytes += int64(len(k.want(200, method, "/v2/t/app/"+path+"?ns=quay.io", "", api.ClusterHeader, cluster).body))
	}
	image := expect.Must(index.Image(expect.Must(index.IndexManifest()).Manifests[0].Digest))
	get("HEAD", "manifests/"+reference)
	get("GET", "manifests/"+digestOf(index))
	get("GET", "manifests/"+digestOf(image))
	manifest := expect.Must(image.Manifest())
	for _, blob := range append(manifest.Layers, manifest.Config) {
		get("GET", "blobs/"+blob.Digest.String())
	}
	return bytes
}

func TestPullIsOneRowThatSurvivesARestart(t *testing.T) {
	t.Parallel()
	k, mock := startCache(t, cache.Options{})
	index := mock.Index("t/app:1", "linux/amd64", "linux/arm64")
	bytes := k.nodePull("one", "1", index) + k.nodePull("one", "1", index)
	k = k.restart()
	k.nodePull("two", "1", index)
	k.nodePull("two", digestOf(index), index)
	expect.Must(remote.Head(k.Reference(ref("quay.io/t/app:1")), k.Options(t.Context())...))

	expect.Equal(t, "record", k.record(), []string{"quay.io/t/app cache two", "quay.io/t/app:1 network one", "quay.io/t/app:1 cache two"})
	row := expect.Must(k.Pulls(t.Context()))[1]
	expect.Equal(t, "digest", row.Digest, digestOf(index))
	expect.Equal(t, "bytes", row.Bytes, bytes)

	check(k.ResetPulls(t.Context()))
	expect.Equal(t, "record after a reset", k.restart().record(), nil)
}

func TestLayerDecidesTheSourceOfItsImage(t *testing.T) {
	t.Parallel()
	k, mock := startCache(t, cache.Options{})
	fetched, refused := mock.Image("t/app:1"), mock.Image("t/app:2")
	k.want(200, "GET", "/v2/quay.io/t/app/manifests/1", "")
	k.want(200, "GET", "/v2/quay.io/t/app/manifests/2", "")
	check(k.ResetPulls(t.Context()))

	k.wantPull("quay.io/t/app:1", fetched)
	k.goOffline()
	_, err := k.tryPull("quay.io/t/app:2")
	expect.Error(t, err, "offline")
	k.want(404, "HEAD", "/v2/t/app/manifests/3?ns=quay.io", "")
	expect.Equal(t, "record", k.record(), []string{
		"quay.io/t/app:1 network", "quay.io/t/app:2 cache", "quay.io/t/app:2 refused", "quay.io/t/app:3 refused",
	})
	expect.Equal(t, "digest of the refused image", expect.Must(k.Pulls(t.Context()))[2].Digest, digestOf(refused))
}

func TestRecordTellsPushesStandInsAndPins(t *testing.T) {
	t.Parallel()
	k, mock := startCache(t, cache.Options{})
	pinned, own := mock.Image("t/app:1"), newImage()
	k.pin("/project", "quay.io/t/app:1", digestOf(pinned), "quay.io/t/app:2", digestOf(pinned))
	k.wantPull("quay.io/t/app:1", pinned)
	check(k.ResetPulls(t.Context()))

	k.push("app:1", own)
	k.push("quay.io/t/app:2", own)
	k.wantPull("app:1", own)
	k.wantPull("quay.io/t/app:1", pinned)
	k.wantPull("quay.io/t/app:2", own)
	expect.Equal(t, "record", k.record(), []string{"app:1 push", "quay.io/t/app:1 pin", "quay.io/t/app:2 stand-in"})
	expect.Equal(t, "hidden pin", expect.Must(k.Pulls(t.Context()))[2].HiddenPin, digestOf(pinned))
}

func TestFullRecordKeepsWhatFailsACheck(t *testing.T) {
	t.Parallel()
	const maxRows = 100
	k := start(t, server.Options{RecordRows: maxRows})
	pulls := []api.Pull{{Name: "quay.io/a/first:1", Source: api.Refused}, {Name: "quay.io/a/second:1", Source: api.Failed}}
	for i := range 2 * maxRows {
		pulls = append(pulls, api.Pull{Name: fmt.Sprint("quay.io/t/app:", i), Source: api.FromCache})
	}
	check(k.AddPulls(t.Context(), pulls))
	rows := k.record()
	if len(rows) > maxRows || rows[0] != "quay.io/a/first:1 refused" || rows[1] != "quay.io/a/second:1 failed" {
		t.Fatalf("%d rows, beginning with %q", len(rows), rows[:2])
	}
	expect.Error(t, k.AddPulls(t.Context(), []api.Pull{{Name: "app:1", Source: "elsewhere"}}), "elsewhere")
}

func TestEarlierBuildOfAStandInIsNoUpstreamsImage(t *testing.T) {
	t.Parallel()
	k, mock := startCache(t, cache.Options{})
	first := newImage()
	k.push("quay.io/t/app:dev", first)
	k.push("quay.io/t/app:dev", newImage())
	sourceOf := func() api.Source {
		check(k.ResetPulls(t.Context()))
		k.want(200, "HEAD", "/v2/t/app/manifests/"+digestOf(first)+"?ns=quay.io", "")
		return expect.Must(k.Pulls(t.Context()))[0].Source
	}
	expect.Equal(t, "its source", sourceOf(), api.FromStandIn)
	expect.Equal(t, "manifests to prune", k.prune(api.Prune{DryRun: true}).Manifests, 1)

	check(mock.Put("t/app:1", first))
	k.wantPull("quay.io/t/app:1", first)
	expect.Equal(t, "its source once it is published", sourceOf(), api.FromCache)
}
