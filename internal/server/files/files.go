// Package files keeps what the gateway has fetched in the store, as artifacts.
package files

import (
	"context"
	"errors"
	"slices"

	"github.com/opencontainers/go-digest"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/artifact"
	"github.com/kreg-dev/kreg/internal/server/cache"
	"github.com/kreg-dev/kreg/internal/server/projects"
	"github.com/kreg-dev/kreg/internal/server/store"
)

// Files is safe for concurrent use.
type Files struct {
	store *store.Store
	cache *cache.Cache
	hosts hostIndex
}

// New returns the files of a store. The cache is the way to a parent.
func New(s *store.Store, c *cache.Cache) *Files { return &Files{store: s, cache: c} }

// Body is an open file, which may still be being hashed.
type Body struct {
	store.OpenedBlob
	Size int64
}

// Open opens the body with an item's digest, if the project may read it. The error may be [store.ErrNotFound].
func (f *Files) Open(project projects.Project, item api.Item) (Body, error) {
	d, err := store.ParseDigest(item.Digest)
	if err != nil {
		return Body{}, err
	}
	ref := store.Ref{Repo: artifact.Shared, Digest: d}
	blob, err := f.store.Blob(ref)
	if errors.Is(err, store.ErrNotFound) {
		ref.Repo = artifact.PrivateTo(project.Dir)
		blob, err = f.store.Blob(ref)
	}
	if err != nil {
		return Body{}, err
	}
	opened, err := f.store.OpenBlob(ref)
	return Body{OpenedBlob: opened, Size: blob.Size}, err
}

// Entry returns what a host last gave for a key: the project's private
// entry, or else the shared one. The error may be [store.ErrNotFound].
func (f *Files) Entry(project projects.Project, host, key string) (artifact.Entry, error) {
	for _, repo := range []string{artifact.PrivateTo(project.Dir), artifact.Shared} {
		tag, err := f.store.Tag(repo, artifact.Tag(key))
		if err != nil {
			return artifact.Entry{}, err
		}
		// An import or a parent files an entry under a mirror of kreg's own host.
		mirrors := slices.Concat(project.Mirrors.OfHost(host), project.Mirrors.OfHost(artifact.Host))
		entry, err := f.readEntry(project, store.Ref{Repo: repo, Digest: tag.Cached(mirrors...)})
		if !errors.Is(err, store.ErrNotFound) {
			return entry, err
		}
	}
	return artifact.Entry{}, store.ErrNotFound
}

// readEntry does not find one that is malformed or has lost its body.
func (f *Files) readEntry(project projects.Project, ref store.Ref) (artifact.Entry, error) {
	if ref.Digest == "" {
		return artifact.Entry{}, store.ErrNotFound
	}
	m, err := f.store.Manifest(ref)
	if err != nil {
		return artifact.Entry{}, err
	}
	entry, err := artifact.ParseEntry(m.Body)
	if err != nil || entry.Check() != nil {
		return artifact.Entry{}, store.ErrNotFound
	}
	body, err := f.Open(project, entry.Item)
	if err != nil {
		return artifact.Entry{}, err
	}
	f.store.Touch(ref.Repo, m)
	return entry, body.Close()
}

// BodyFromParent stores the parent's copy of an item's body, and returns the item with its Size.
func (f *Files) BodyFromParent(ctx context.Context, project projects.Project, item api.Item) (api.Item, error) {
	ref := store.Ref{Repo: artifact.Shared, Digest: digest.Digest(item.Digest)}
	if err := f.cache.FetchWhole(ctx, cache.Query{View: project.View, Repo: ref.Repo}, ref.Digest); err != nil {
		return api.Item{}, err
	}
	blob, err := f.store.Blob(ref)
	if err != nil {
		return api.Item{}, err
	}
	item.Size = blob.Size
	return item, f.putBodyManifest(ctx, ref.Repo, item)
}

// EntryFromParent stores the parent's entry of a key, with its body.
func (f *Files) EntryFromParent(ctx context.Context, project projects.Project, key string) (artifact.Entry, error) {
	answer, err := f.cache.Resolve(ctx, cache.Query{View: project.View, Repo: artifact.Shared}, artifact.Tag(key), "")
	if err != nil {
		return artifact.Entry{}, err
	}
	entry, err := artifact.ParseEntry(answer.Manifest.Body)
	if err != nil {
		return artifact.Entry{}, err
	}
	if err := entry.Check(); err != nil {
		return artifact.Entry{}, err
	}
	entry.Item, err = f.BodyFromParent(ctx, project, entry.Item)
	return entry, err
}
