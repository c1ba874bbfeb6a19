package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/distribution/distribution/v3"
	_ "github.com/distribution/distribution/v3/manifest/manifestlist" // each registers its media types
	_ "github.com/distribution/distribution/v3/manifest/ocischema"
	_ "github.com/distribution/distribution/v3/manifest/schema2"
	"github.com/distribution/distribution/v3/registry/storage"
	"github.com/opencontainers/go-digest"

	"github.com/kreg-dev/kreg/internal/api/artifact"
	"github.com/kreg-dev/kreg/internal/image"
)

// ErrMissingBlob reports a pushed manifest that refers to a blob that is not stored.
var ErrMissingBlob = errors.New("the manifest refers to a blob that was not uploaded")

// PutManifest validates m, stores it and points name at it, if that has a tag.
func (s *Store) PutManifest(ctx context.Context, name Name, m *Manifest) error {
	if s.depth(name.Repo, m, MaxIndexDepth, map[digest.Digest]int{}) > MaxIndexDepth {
		return fmt.Errorf("%w: indexes are nested more than %d deep", image.ErrInvalidManifest, MaxIndexDepth)
	}
	name.Digest = m.Digest
	defer s.change(name.Repo)()
	defer s.manifests.forget(name.ref())
	defer s.listings.forget(catalogKey)

	if name.Origin == Pushed {
		if err := s.checkClaimedChildren(name.Repo, m); err != nil {
			return err
		}
	}
	isNew := !s.hasRevision(name.ref())
	if err := s.putRevision(ctx, name, m); err != nil {
		return err
	}
	if err := s.addReferrer(name.Repo, m); err != nil {
		return err
	}
	if err := s.retain(name, isNew); err != nil {
		return err
	}
	if name.Tag != "" {
		if err := s.setTag(name); err != nil {
			return err
		}
	}
	s.updateClaims(name, m)
	if !isNew {
		s.Touch(name.Repo, m)
	}
	return nil
}

func (s *Store) hasRevision(ref Ref) bool {
	_, err := readLink(s.revisionPath(ref, linkFile))
	return err == nil
}

// updateClaims ends the claims that m has taken over.
func (s *Store) updateClaims(name Name, m *Manifest) {
	s.blobClaims.end(name.Repo, m.Blobs...)
	s.childClaims.end(name.Repo, m.Children...)
	if name.Tag != "" {
		s.blobClaims.endPush(name.Repo)
		s.childClaims.endPush(name.Repo)
		return
	}
	if name.Origin == Pushed && m.Subject == "" {
		s.childClaims.add(name.ref(), askLifetime) // for the index that may follow
	}
}

// checkClaimedChildren allows an absent child, but not one that the client was told is here.
func (s *Store) checkClaimedChildren(repo string, m *Manifest) error {
	for _, d := range m.Children {
		child := Ref{repo, d}
		if !s.childClaims.has(child) {
			continue
		}
		if _, err := s.Manifest(child); errors.Is(err, ErrNotFound) {
			s.childClaims.end(repo, d)
			return fmt.Errorf("%w: %s was pruned during the push; push again", ErrMissingBlob, d)
		}
	}
	return nil
}

func (s *Store) putRevision(ctx context.Context, name Name, m *Manifest) error {
	parsed, descriptor, err := distribution.UnmarshalManifest(m.MediaType, m.Body)
	if err != nil {
		return fmt.Errorf("%w: %w", image.ErrInvalidManifest, err)
	}
	// distribution does not replace a file that is there, so a damaged one must go first.
	if err := s.verifyFile(descriptor.Digest); allowMissing(err) != nil {
		return err
	}
	if err := s.linkBlobs(name, m); err != nil {
		return err
	}
	manifests, err := s.manifestService(ctx, name)
	if err != nil {
		return err
	}
	file, err := manifests.Put(ctx, parsed)
	if err != nil {
		return explainVerification(err)
	}

	// distribution files every manifest under its sha256, and follows a link from another digest.
	if file == m.Digest || s.hasRevision(name.ref()) {
		return nil
	}
	if err := s.release(Ref{name.Repo, file}); err != nil {
		return err
	}
	return s.writeLink(s.revisionPath(name.ref(), linkFile), file)
}

func (s *Store) manifestService(ctx context.Context, name Name) (distribution.ManifestService, error) {
	repository, err := s.repository(ctx, name.Repo)
	if err != nil {
		return nil, err
	}
	if name.Origin == Pushed {
		return repository.Manifests(ctx)
	}
	return repository.Manifests(ctx, storage.SkipLayerVerification())
}

// linkBlobs gives name's repository the links that distribution expects, for the blobs
// that are shared with other repositories and those that the cache has yet to fetch.
func (s *Store) linkBlobs(name Name, m *Manifest) error {
	for _, d := range m.Blobs {
		ref := Ref{name.Repo, d}
		blob, err := s.Blob(ref)
		switch {
		case err == nil:
			err = s.writeLink(s.layerPath(ref, linkFile), blob.file)
		case errors.Is(err, ErrNotFound) && name.Origin != Pushed && !artifact.IsPrivate(name.Repo):
			err = s.writeLink(s.layerPath(ref, linkFile), d)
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
	return fmt.Errorf("%w: %w", image.ErrInvalidManifest, err)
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
