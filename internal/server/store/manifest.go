package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/distribution/distribution/v3"
	_ "github.com/distribution/distribution/v3/manifest/manifestlist" // each registers its media types
	_ "github.com/distribution/distribution/v3/manifest/ocischema"
	_ "github.com/distribution/distribution/v3/manifest/schema2"
	"github.com/distribution/distribution/v3/registry/storage"
	"github.com/opencontainers/go-digest"
)

// ErrMissingBlob reports a pushed manifest that refers to a blob that is not stored.
var ErrMissingBlob = errors.New("the manifest refers to a blob that was not uploaded")

// Origin says where content came from.
type Origin int

const (
	// Pushed content is the user's own.
	Pushed Origin = iota
	// Cached content is a copy of an upstream's. Its blobs may arrive later, or never.
	Cached
	// Pinned content is Cached content that only a pin keeps.
	Pinned
)

// touchEvery spares the disk when one manifest is read in a tight loop.
const touchEvery = 10 * time.Millisecond

// Manifest returns a manifest of ref.Repo.
func (s *Store) Manifest(ref Ref) (*Manifest, error) { return s.manifests.get(ref, s.loadManifest) }

func (s *Store) loadManifest(ref Ref) (*Manifest, error) {
	file, err := readLink(s.revisionPath(ref, "link"))
	if err != nil {
		return nil, err
	}
	m, err := s.readManifest(file, ref.Digest)
	if err != nil {
		return nil, err
	}
	m.standing, err = s.readStanding(ref)
	return m, err
}

// SharedManifest returns a manifest that is stored for any repository.
func (s *Store) SharedManifest(d digest.Digest) (*Manifest, error) {
	if info, err := os.Stat(s.blobPath(d)); err != nil || info.Size() > MaxManifestSize {
		return nil, ErrNotFound
	}
	return s.readManifest(d, d)
}

func (s *Store) readManifest(file, want digest.Digest) (*Manifest, error) {
	body, err := os.ReadFile(s.blobPath(file))
	if err != nil {
		return nil, notFound(err)
	}
	m, err := ParseManifest(body, want.Algorithm())
	if err == nil && m.Digest == want {
		m.file = file
		return m, nil
	}
	if file.Algorithm().FromBytes(body) != file {
		// Damaged on disk. While the file is there, a new push would not replace it.
		return nil, errors.Join(ErrNotFound, os.Remove(s.blobPath(file)))
	}
	if err == nil {
		return nil, ErrNotFound
	}
	return nil, fmt.Errorf("stored manifest %s: %w", want, err)
}

// Touch notes that m was just used, for Images and for eviction.
func (s *Store) Touch(repo string, m *Manifest) {
	now, last := time.Now(), m.touched.Load()
	if now.UnixNano()-last > int64(touchEvery) && m.touched.CompareAndSwap(last, now.UnixNano()) {
		_ = os.Chtimes(s.revisionPath(Ref{repo, m.Digest}, "link"), now, now) // a pull matters more than its date
	}
}

// PutManifest validates m, stores it and points tags at it.
func (s *Store) PutManifest(ctx context.Context, repo string, m *Manifest, origin Origin, tags ...string) error {
	if s.depth(repo, m, MaxIndexDepth, map[digest.Digest]int{}) > MaxIndexDepth {
		return fmt.Errorf("%w: indexes are nested more than %d deep", ErrInvalidManifest, MaxIndexDepth)
	}
	ref := Ref{repo, m.Digest}
	defer s.change(repo)()
	defer s.manifests.forget(ref)
	defer s.listings.forget(catalogKey)

	_, err := readLink(s.revisionPath(ref, "link"))
	isNew := err != nil
	if err := s.putRevision(ctx, repo, m, origin); err != nil {
		return err
	}
	if err := s.addReferrer(repo, m); err != nil {
		return err
	}
	if err := s.setStanding(ref, origin, isNew, len(tags) > 0); err != nil {
		return err
	}
	for _, tag := range tags {
		if err := s.setTag(ctx, Name{Repo: repo, Tag: tag, Digest: m.Digest, Origin: origin}); err != nil {
			return err
		}
	}
	for _, blob := range m.Blobs {
		s.claims.settle(Ref{repo, blob})
	}
	if !isNew {
		s.Touch(repo, m)
	}
	return nil
}

func (s *Store) putRevision(ctx context.Context, repo string, m *Manifest, origin Origin) error {
	parsed, _, err := distribution.UnmarshalManifest(m.MediaType, m.Body)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrInvalidManifest, err)
	}
	if err := s.linkBlobs(repo, m, origin); err != nil {
		return err
	}
	repository, err := s.repository(ctx, repo)
	if err != nil {
		return err
	}
	var options []distribution.ManifestServiceOption
	if origin != Pushed {
		options = append(options, storage.SkipLayerVerification())
	}
	manifests, err := repository.Manifests(ctx, options...)
	if err != nil {
		return err
	}
	file, err := manifests.Put(ctx, parsed)
	if err != nil || file == m.Digest {
		return explainVerification(err)
	}
	// distribution files every manifest under its sha256, and follows a link from another digest.
	if _, err := readLink(s.revisionPath(Ref{repo, m.Digest}, "link")); err == nil {
		return nil
	}
	if err := s.release(Ref{repo, file}); err != nil {
		return err
	}
	return s.writeLink(s.revisionPath(Ref{repo, m.Digest}, "link"), file)
}

// linkBlobs gives repo the links that distribution expects, for the blobs that
// are shared with other repositories and those that the cache has yet to fetch.
func (s *Store) linkBlobs(repo string, m *Manifest, origin Origin) error {
	for _, d := range m.Blobs {
		ref := Ref{repo, d}
		blob, err := s.Blob(ref)
		switch {
		case err == nil:
			err = s.writeLink(s.layerPath(ref, "link"), blob.file)
		case errors.Is(err, ErrNotFound) && origin != Pushed:
			err = s.writeLink(s.layerPath(ref, "link"), d)
		}
		if allowMissing(err) != nil {
			return err
		}
	}
	return nil
}

func explainVerification(err error) error {
	problems, ok := errors.AsType[distribution.ErrManifestVerification](err)
	if !ok {
		return err
	}
	if missing, ok := errors.AsType[distribution.ErrManifestBlobUnknown](problems[0]); ok {
		return fmt.Errorf("%w: %s", ErrMissingBlob, missing.Digest)
	}
	return fmt.Errorf("%w: %w", ErrInvalidManifest, err)
}

// depth counts the indexes on the longest stored path down from m, looking no further than limit.
func (s *Store) depth(repo string, m *Manifest, limit int, known map[digest.Digest]int) int {
	if len(m.Children) == 0 {
		return 0
	}
	deepest := 0
	for _, d := range m.Children {
		if _, ok := known[d]; !ok && limit > 0 {
			if child, err := s.Manifest(Ref{repo, d}); err == nil {
				known[d] = s.depth(repo, child, limit-1, known)
			}
		}
		deepest = max(deepest, known[d])
	}
	return deepest + 1
}
