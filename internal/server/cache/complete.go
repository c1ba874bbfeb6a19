package cache

import (
	"context"
	"encoding/json"
	"errors"
	"runtime"
	"slices"
	"time"

	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/server/store"
)

// backgroundFills is how many images are completed at a time.
const backgroundFills = 2

// Complete fetches in the background what a node leaves out of an image. A node
// does not ask for content that it has, so its pull alone would cache an image
// that the next cluster cannot run once the upstream is down.
func (c *Cache) Complete(q Query, answer Answer) {
	n, err := q.network()
	if err != nil || answer.Source == api.FromStandIn {
		return
	}
	ref := store.Ref{Repo: q.Repo, Digest: answer.Manifest.Digest}
	n.mu.Lock()
	due := answer.Source == api.FromNetwork || time.Since(n.completed[ref]) > c.opts.Freshness
	if due {
		if len(n.completed) >= maxLookups {
			clear(n.completed)
		}
		n.completed[ref] = time.Now()
	}
	n.mu.Unlock()
	if !due || !c.lacksParts(q.Repo, answer.Manifest) {
		return
	}

	c.completing.Add(1)
	c.spawn(func() {
		defer c.completing.Add(-1)
		select { // the node goes first, and shows which platform it wants
		case <-time.After(c.opts.HeadStart):
		case <-c.hurry:
		case <-n.ctx.Done():
		}
		n.fillSlots <- struct{}{}
		defer func() { <-n.fillSlots }()
		if err := c.complete(n.ctx, q, answer.Manifest); err != nil && n.ctx.Err() == nil {
			c.log.Warnf("%s is only partly cached: %v", ref, err)
		}
	})
}

// parts returns the blobs that a registry holds for m, and m's child for this machine's architecture.
func parts(m *store.Manifest) (blobs []v1.Descriptor, native *v1.Descriptor) {
	var doc struct {
		v1.Manifest
		Manifests []v1.Descriptor `json:"manifests"`
	}
	_ = json.Unmarshal(m.Body, &doc) // the store has parsed it before
	blobs = slices.DeleteFunc(append(doc.Layers, doc.Config), func(d v1.Descriptor) bool { return d.Digest == "" || len(d.URLs) > 0 })
	for _, child := range doc.Manifests {
		if p := child.Platform; p != nil && p.OS == "linux" && p.Architecture == runtime.GOARCH {
			return blobs, &child
		}
	}
	return blobs, nil
}

func (c *Cache) lacksParts(repo string, m *store.Manifest) bool {
	blobs, native := parts(m)
	if native != nil {
		child, err := c.stored(repo, native.Digest)
		return err != nil || len(child.Children) == 0 && c.lacksParts(repo, child)
	}
	return slices.ContainsFunc(blobs, func(blob v1.Descriptor) bool {
		_, err := c.store.Blob(store.Ref{Repo: repo, Digest: blob.Digest})
		return err != nil
	})
}

func (c *Cache) complete(ctx context.Context, q Query, m *store.Manifest) error {
	if _, err := c.stored(q.Repo, m.Digest); err != nil {
		return nil // removed meanwhile
	}
	blobs, native := parts(m)
	if native != nil {
		if _, err := c.stored(q.Repo, native.Digest); err != nil && c.servesOtherPlatform(q.Repo, m) {
			return nil
		}
		child, err := c.byDigest(ctx, q, native.Digest, store.Pinned)
		if err != nil {
			return err
		}
		blobs, _ = parts(child.Manifest)
	}
	for _, blob := range blobs {
		if _, err := c.store.Blob(store.Ref{Repo: q.Repo, Digest: blob.Digest}); err == nil {
			continue
		}
		stream, err := c.Fetch(ctx, q, blob.Digest)
		if err == nil {
			_, err = stream.download.await(ctx, func(progress) bool { return false })
		}
		if err != nil && !errors.Is(err, ErrStored) {
			return err
		}
	}
	return nil
}

func (c *Cache) servesOtherPlatform(repo string, index *store.Manifest) bool {
	for _, d := range index.Children {
		if _, err := c.stored(repo, d); err == nil {
			return true
		}
	}
	return false
}

// Filling returns how many downloads and completions are in progress.
func (c *Cache) Filling() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.downloads) + int(c.completing.Load())
}

// Drain starts the completions that are waiting, and returns once nothing is in progress.
func (c *Cache) Drain(ctx context.Context) {
	c.hurryOnce.Do(func() { close(c.hurry) })
	for ctx.Err() == nil && c.Filling() > 0 {
		time.Sleep(10 * time.Millisecond)
	}
}
