// Package pull copies whole images, files and git bundles from their upstreams into
// kreg's cache, or into a parent cache. It runs in the user's process, so that it has
// the user's logins and works while the daemon is offline.
package pull

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/resolver"
	"github.com/kreg-dev/kreg/internal/base/progress"
	"github.com/kreg-dev/kreg/internal/image"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/project/lockfile"
)

// Puller copies images and items. It is safe for concurrent use.
type Puller struct {
	*resolver.Resolver
	Platforms image.Platforms
	// RequirePlatform fails an image that is for none of Platforms. Otherwise an
	// image that is not an index only brings a warning, since it may be emulated.
	RequirePlatform bool
	Progress        *progress.Display

	blobLocks sync.Map // digest to *sync.Mutex
	fetchers  fetchers
}

// Result is an image or an item that kreg now holds whole.
type Result struct {
	// Kind is empty for an image. All other kinds have an Item.
	Kind api.Kind `json:"kind,omitempty"`
	// Name has no tag if the image was asked for by digest.
	Name   string `json:"name"`
	Digest string `json:"digest"`
	// Bytes counts the layers and configs that had to be transferred.
	Bytes int64     `json:"bytes"`
	Item  *api.Item `json:"item,omitempty"`

	pinned bool
}

// Record returns r as the daemon's record takes it. Fetching a pin on request
// is no dependence of a test on the network.
func (r Result) Record() api.Pull {
	pull := api.Pull{Kind: r.Kind, Name: r.Name, Digest: r.Digest, Bytes: r.Bytes, Source: api.FromCache, Item: r.Item}
	switch {
	case r.pinned:
		pull.Source = api.FromPin
	case r.Bytes > 0:
		pull.Source = api.FromNetwork
	}
	return pull
}

// One pulls an upstream's image: by its digest if it has one, else by its pin,
// else by asking where its tag points.
func (p *Puller) One(ctx context.Context, ref imageref.Ref) (Result, error) {
	ref, pinned := p.Pin(ref)
	result := Result{Name: ref.WithDigest("").String(), Digest: ref.Digest, pinned: pinned}
	from := p.Direct(ref)
	if ref.Digest == "" {
		digest, err := from.Resolve(ctx, ref.Tag)
		if err != nil {
			return result, err
		}
		result.Digest = digest
	}
	m, err := p.store(ctx, from, ref, result.Digest)
	if err != nil {
		return result, err
	}
	result.Bytes = from.Bytes()
	if m.HasForeignLayers() {
		p.Log.Warnf("%s has layers that nodes fetch from URLs of their own, so it cannot run offline", result.Name)
	}
	return result, p.checkPlatforms(ctx, result.Name, m)
}

// store makes kreg hold the image at digest under ref, and returns what it holds.
func (p *Puller) store(
	ctx context.Context, from *resolver.Repository, ref imageref.Ref, digest string,
) (*image.Manifest, error) {
	stored := p.Kreg.Stored(ref.Repository)
	m, err := readWhole(ctx, stored, digest, p.Platforms)
	if errors.Is(err, image.ErrNotFound) {
		if err := p.fetch(ctx, from, ref, digest); err != nil {
			return nil, err
		}
		return image.ReadPlatforms(ctx, stored, digest, p.Platforms)
	}
	if err != nil {
		return nil, err
	}
	if ref.Digest != "" {
		return m, nil
	}
	return m, image.Copy(ctx, m, p.Kreg.Cache(ref.Repository), ref.Tag, nil)
}

func (p *Puller) fetch(ctx context.Context, from *resolver.Repository, ref imageref.Ref, digest string) error {
	m, err := p.read(ctx, from, ref.WithDigest(digest))
	if err != nil {
		return err
	}
	cache := sharedLayers{p.Kreg.Cache(ref.Repository), &p.blobLocks}
	transfer := p.Progress.Start(lockfile.Key(ref), m.TotalSize())
	err = from.Copy(ctx, m, cache, ref.Identifier(), transfer)
	transfer.Done(err)
	return err
}

var errNoDigest = errors.New("the upstream does not have this digest")

// read reads the manifests of ref, which has a digest.
func (p *Puller) read(ctx context.Context, from image.Source, ref imageref.Ref) (*image.Manifest, error) {
	m, err := image.ReadPlatforms(ctx, from, ref.Digest, p.Platforms)
	if errors.Is(err, image.ErrNotFound) {
		return nil, fmt.Errorf("%w; if it is a pin, move it with `kreg lock --update`: %s", errNoDigest, err.Error())
	}
	if err != nil {
		return nil, err
	}
	for _, attestation := range m.Lacks(p.Platforms) {
		p.Log.Warnf("%s lists the attestation %s, which its registry does not serve", lockfile.Key(ref), attestation.Digest)
	}
	return m, nil
}

// Latest asks the upstream itself, past pins and caches, where a tag points now.
func (p *Puller) Latest(ctx context.Context, ref imageref.Ref) (string, error) {
	repository := p.Upstreams.Images(ref)
	digest, err := repository.Resolve(ctx, ref.Tag)
	if err != nil {
		return "", err
	}
	if digest == ref.Digest {
		return digest, nil
	}
	// A digest that goes into a lock is computed, not taken on trust.
	m, err := repository.Manifest(ctx, ref.Tag)
	if err != nil {
		return "", err
	}
	return m.Digest.String(), nil
}

// sharedLayers has the images that share a layer wait for the first to store it.
type sharedLayers struct {
	image.Destination
	locks *sync.Map
}

func (s sharedLayers) PutBlob(ctx context.Context, blob image.Blob) error {
	entry, _ := s.locks.LoadOrStore(blob.Digest, new(sync.Mutex))
	lock := entry.(*sync.Mutex)
	lock.Lock()
	defer lock.Unlock()
	return s.Destination.PutBlob(ctx, blob)
}
