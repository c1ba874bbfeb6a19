package server_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/opencontainers/go-digest"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/server"
	"github.com/kreg-dev/kreg/internal/server/cache"
	"github.com/kreg-dev/kreg/internal/testing/expect"
)

func buildOn(base v1.Image) v1.Image {
	return expect.Must(mutate.AppendLayers(base, expect.Must(random.Layer(256, types.DockerLayer))))
}

func newIndex() v1.ImageIndex {
	platform := v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: "amd64"}}
	return mutate.AppendManifests(empty.Index, mutate.IndexAddendum{Add: newImage(), Descriptor: platform})
}

func (k *kreg) blobBytes() (total int64) {
	for _, path := range filesIn(k.opts.Dir, "docker/registry/v2/blobs") {
		total += expect.Must(os.Stat(path)).Size()
	}
	return total
}

// age makes the last use of an image in quay.io/t/app lie in the past.
func (k *kreg) age(image v1.Image, by time.Duration) {
	link := filepath.Join(k.opts.Dir, "docker/registry/v2/repositories/quay.io/t/app/_manifests/revisions", strings.Replace(digestOf(image), ":", "/", 1), "link")
	check(os.Chtimes(link, time.Time{}, time.Now().Add(-by)))
}

func TestPruneFreesEarlierBuilds(t *testing.T) {
	t.Parallel()
	k := start(t, server.Options{})
	base := newImage()
	var builds []v1.Image
	for range 20 {
		builds = append(builds, buildOn(base))
		k.push("app:dev", builds[len(builds)-1])
	}
	other := buildOn(base)
	k.push("other:1", other)
	k.rm("app:dev")

	before := k.blobBytes()
	planned := k.prune(api.Prune{DryRun: true})
	expect.Equal(t, "bytes after a dry run", k.blobBytes(), before)
	pruned := k.prune(api.Prune{})
	planned.DryRun = false
	expect.Equal(t, "dry run", planned, pruned)
	expect.Equal(t, "manifests, blobs", []int{pruned.Manifests, pruned.Blobs}, []int{20, 60})
	expect.Equal(t, "freed, remaining", []int64{pruned.FreedBytes, pruned.RemainingBytes}, []int64{before - k.blobBytes(), k.blobBytes()})
	expect.Equal(t, "size of the image", expect.Must(k.Images(t.Context()))[0].Size, k.blobBytes())
	expect.Contains(t, k.want(200, "GET", "/v2/_catalog", "").body, `["other"]`)

	k.wantPull("other:1", other)
	k.want(404, "GET", "/v2/app/manifests/"+digestOf(builds[3]), "")
	k.push("app:dev", builds[3])
	k.wantPull("app:dev", builds[3])
}

func TestPruneKeepsAllThatIsReachable(t *testing.T) {
	t.Parallel()
	k, mock := startCache(t, cache.Options{})
	index, signed, byDigest, bundle := newIndex(), newImage(), newImage(), newImage()
	signature := attach(signed)
	catalog := mutate.Annotations(newImage(), map[string]string{"dev.kreg.references": "x@sha256:0,localhost:5001/bundle@" + digestOf(bundle)}).(v1.Image)
	k.push("index:1", index)
	k.push("signed:1", signed)
	k.push("signed@"+digestOf(signature), signature)
	k.push("app@"+digestOf(byDigest), byDigest)
	k.push("bundle:1", bundle)
	k.push("catalog:1", catalog)
	k.rm("bundle:1")

	formerPin, pin, pulled := mock.Image("t/app:old"), mock.Image("t/app:pin"), mock.Image("t/app:x")
	k.pin("/former", "quay.io/t/app:old", digestOf(formerPin))
	k.wantPull("quay.io/t/app:old", formerPin)
	k.pin("/current", "quay.io/t/app:pin", digestOf(pin))
	k.wantPull("quay.io/t/app:pin", pin)
	k.wantPull("quay.io/t/app@"+digestOf(pulled), pulled)
	k.goOffline()
	k = k.restart()

	expect.Equal(t, "freed", k.prune(api.Prune{MaxSize: 1, OlderThan: 1}).FreedBytes, 0)
	expect.Equal(t, "images", k.listing(), []string{
		"app pushed", "catalog:1 pushed", "index:1 pushed", "quay.io/t/app cached", "quay.io/t/app:pin pinned", "signed:1 pushed",
	})
	k.wantPull("bundle@"+digestOf(bundle), bundle)
	k.wantPull("quay.io/t/app@"+digestOf(formerPin), formerPin)

	k.rm("index@"+digestOf(index), "signed:1", "app@"+digestOf(byDigest), "catalog:1", "quay.io/t/app@"+digestOf(pulled))
	k.prune(api.Prune{Forget: []string{"/former", "/current"}})
	expect.Equal(t, "files left", filesIn(k.opts.Dir, "docker"), nil)
}

func TestPruneFreesTheChildrenOfAReplacedIndex(t *testing.T) {
	t.Parallel()
	k, mock := startCache(t, alwaysCheck())
	for range 2 {
		k.push("app:1", newIndex())
		k.wantPull("quay.io/t/app:1", mock.Index("t/app:1", "linux/amd64", "linux/arm64"))
	}
	expect.Equal(t, "manifests freed", k.prune(api.Prune{}).Manifests, 4)
	expect.Equal(t, "images", k.listing(), []string{"app:1 pushed", "quay.io/t/app:1 cached"})
	k.goOffline()
	expect.Must(k.tryPull("app:1"))
	expect.Must(k.tryPull("quay.io/t/app:1"))
}

func TestPruneEvictsTheLeastRecentlyUsed(t *testing.T) {
	t.Parallel()
	k, mock := startCache(t, cache.Options{})
	images := map[string]v1.Image{}
	for tag, days := range map[string]time.Duration{"a": 3, "b": 9, "c": 2, "used": 20} {
		images[tag] = mock.Image("t/app:" + tag)
		k.wantPull("quay.io/t/app:"+tag, images[tag])
		k.age(images[tag], days*24*time.Hour)
	}
	k = k.restart()
	k.wantPull("quay.io/t/app:used", images["used"])
	evicted := func(prune api.Prune) (names []string) {
		for _, image := range k.prune(prune).Evicted {
			names = append(names, image.Name)
		}
		return names
	}
	expect.Equal(t, "evicted unasked", evicted(api.Prune{}), nil)
	expect.Equal(t, "evicted by age", evicted(api.Prune{OlderThan: 7 * 24 * time.Hour}), []string{"quay.io/t/app:b"})
	expect.Equal(t, "evicted by size", evicted(api.Prune{MaxSize: k.blobBytes() - 1}), []string{"quay.io/t/app:a"})
	expect.Equal(t, "images", k.listing(), []string{"quay.io/t/app:c cached", "quay.io/t/app:used cached"})
	k.wantPull("quay.io/t/app:a", images["a"])
}

func TestPruneSparesAPushInProgress(t *testing.T) {
	t.Parallel()
	k := start(t, server.Options{})
	skipped := k.upload("old", "only the old image has this")
	k.want(201, "PUT", "/v2/old/manifests/1", manifestOf(skipped))
	k.rm("old:1")

	k.want(200, "HEAD", "/v2/app/blobs/"+skipped, "")
	uploaded := k.upload("app", "uploaded")
	at := k.want(202, "POST", "/v2/app/blobs/uploads/", "").header.Get("Location")
	k.want(202, "PATCH", at, "half")
	expect.Equal(t, "spared", k.prune(api.Prune{}).SparedBytes, int64(len("only the old image has this"+"uploaded")))

	open := digest.FromString("half done").String()
	k.want(201, "PUT", at+"?digest="+open, " done")
	k.want(201, "PUT", "/v2/app/manifests/1", manifestOf(skipped, uploaded, open))
}

func TestPruneNeverBreaksAnIndexThatIsBeingPushed(t *testing.T) {
	t.Parallel()
	k := start(t, server.Options{})
	child, build := manifestOf(k.upload("app", "child")), manifestOf(k.upload("app", "build"))
	path := func(manifest string) string { return "/v2/app/manifests/" + digest.FromString(manifest).String() }
	k.want(201, "PUT", path(child), child)
	k.want(201, "PUT", "/v2/app/manifests/1", indexOf(child))
	k.want(201, "PUT", "/v2/app/manifests/1", build)
	k.rm("app:1")

	k.want(200, "HEAD", path(child), "")
	k.want(200, "HEAD", path(build), "")
	k.prune(api.Prune{})
	k.want(201, "PUT", "/v2/app/manifests/1", indexOf(child))
	k.want(200, "GET", path(child), "")
	expect.Contains(t, k.want(400, "PUT", "/v2/app/manifests/2", indexOf(build)).body, "push again")
}

func TestPruneBesidePushesAndPulls(t *testing.T) {
	t.Parallel()
	k, mock := startCache(t, cache.Options{})
	base := newImage()
	var clients sync.WaitGroup
	for i := range 3 {
		// Going back and forth makes a push lean on blobs that are garbage just then.
		builds := []v1.Image{buildOn(base), buildOn(base), buildOn(base)}
		clients.Go(func() {
			for round := range 15 {
				own, cached := fmt.Sprintf("app%d:dev", i), fmt.Sprintf("t/app:%d-%d", i, round)
				mock.Image(cached)
				pushErr := k.tryPush(own, builds[round%3])
				_, ownErr := k.tryPull(own)
				_, cachedErr := k.tryPull("quay.io/" + cached)
				if err := errors.Join(pushErr, ownErr, cachedErr); err != nil {
					t.Error(err)
				}
			}
		})
	}
	k.pruneDuring(&clients, api.Prune{})
}

// pruneDuring prunes again and again until clients are done, and fails if that frees nothing.
func (k *kreg) pruneDuring(clients *sync.WaitGroup, prune api.Prune) {
	done := make(chan struct{})
	go func() { clients.Wait(); close(done) }()
	for freed := 0; ; freed += k.prune(prune).Manifests {
		select {
		case <-done:
			if freed+k.prune(prune).Manifests == 0 {
				k.t.Fatal("prune freed nothing")
			}
			return
		default:
		}
	}
}

func TestPruneFreesAPinThatAClientFetchedOnceItIsDropped(t *testing.T) {
	t.Parallel()
	k, _ := startCache(t, cache.Options{})
	pinned := expect.Must(random.Index(512, 1, 2))
	k.pin("/project", "quay.io/t/app:1", digestOf(pinned))
	k.push("quay.io/t/app@"+digestOf(pinned), pinned, client.AsCached)
	expect.Equal(t, "manifests pruned while it is pinned", k.prune(api.Prune{}).Manifests, 0)
	k.pin("/project")
	expect.Equal(t, "manifests pruned after that", k.prune(api.Prune{}).Manifests, 3)
}
