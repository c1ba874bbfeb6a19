package cache

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"time"

	"github.com/opencontainers/go-digest"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/server/store"
)

// backgroundFills is how many images one network completes at a time.
const backgroundFills = 2

// Complete fetches in the background what a node leaves out of an image. A node
// does not ask for content that it has, so its pull alone would cache an image
// that the next cluster cannot run once the upstream is down.
func (c *Cache) Complete(q Query, answer Answer) {
	n, err := q.network()
	if err != nil || answer.Source == api.FromStandIn {
		return
	}
	maxAge := c.opts.Freshness
	if answer.Source == api.FromNetwork {
		maxAge = 0
	}
	m := answer.Manifest
	if !n.beginCompletion(q.ref(m.Digest), maxAge) || !c.lacksParts(q.Repo, m) {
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
		if err := c.complete(n.ctx, q, m); err != nil && n.ctx.Err() == nil {
			c.log.Warnf("%s is only partly cached: %v", q.ref(m.Digest), err)
		}
	})
}

// beginCompletion reports false if the image was checked for missing parts within maxAge.
func (n *Network) beginCompletion(ref store.Ref, maxAge time.Duration) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	if time.Since(n.completed[ref]) < maxAge {
		return false
	}
	if len(n.completed) >= maxLookups {
		clear(n.completed)
	}
	n.completed[ref] = time.Now()
	return true
}

// nativeChild returns an index's image for this machine's architecture, or "".
func nativeChild(m *store.Manifest) digest.Digest {
	if len(m.Children) == 0 {
		return ""
	}
	for _, child := range m.Parsed().Manifests {
		if p := child.Platform; p != nil && p.OS == "linux" && p.Architecture == runtime.GOARCH {
			return store.DigestOf(child)
		}
	}
	return ""
}

func (c *Cache) lacksParts(repo string, m *store.Manifest) bool {
	if native := nativeChild(m); native != "" {
		child, err := c.stored(repo, native)
		if err != nil {
			return true
		}
		m = child
	}
	return len(c.missingBlobs(repo, m)) > 0
}

func (c *Cache) missingBlobs(repo string, m *store.Manifest) []digest.Digest {
	return slices.DeleteFunc(m.RequiredBlobs(), func(d digest.Digest) bool {
		return c.store.HasBlob(store.Ref{Repo: repo, Digest: d})
	})
}

func (c *Cache) complete(ctx context.Context, q Query, m *store.Manifest) error {
	if !c.hasManifest(q.Repo, m.Digest) {
		return nil // removed meanwhile
	}
	if native := nativeChild(m); native != "" {
		if !c.hasManifest(q.Repo, native) && c.hasAnyChild(q.Repo, m) {
			return nil // the node chose another platform
		}
		child, err := c.byDigest(ctx, q, native, store.Pinned)
		if err != nil {
			return err
		}
		m = child.Manifest
	}
	for _, d := range c.missingBlobs(q.Repo, m) {
		if err := c.FetchWhole(ctx, q, d); err != nil {
			return err
		}
	}
	return nil
}

// FetchWhole returns once a blob is stored.
func (c *Cache) FetchWhole(ctx context.Context, q Query, d digest.Digest) error {
	stream, err := c.Fetch(ctx, q, d)
	if errors.Is(err, ErrStored) {
		return nil
	}
	if err != nil {
		return err
	}
	_, err = stream.download.await(ctx, func(progress) bool { return false })
	return err
}

func (c *Cache) hasAnyChild(repo string, index *store.Manifest) bool {
	return slices.ContainsFunc(index.Children, func(d digest.Digest) bool { return c.hasManifest(repo, d) })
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
