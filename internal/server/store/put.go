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
)

// ErrMissingBlob reports a pushed manifest that refers to a blob that is not stored.
var ErrMissingBlob = errors.New("the manifest refers to a blob that was not uploaded")

// PutManifest validates m, stores it and points name at it, if that has a tag.
func (s *Store) PutManifest(ctx context.Context, name Name, m *Manifest) error {
	name.Digest = m.Digest
	repo, origin := name.Repo, name.Origin
	tagged := name.Tag != ""
	if s.depth(repo, m, MaxIndexDepth, map[digest.Digest]int{}) > MaxIndexDepth {
		return fmt.Errorf("%w: indexes are nested more than %d deep", ErrInvalidManifest, MaxIndexDepth)
	}
	ref := Ref{repo, m.Digest}
	defer s.change(repo)()
	defer s.manifests.forget(ref)
	defer s.listings.forget(catalogKey)

	if origin == Pushed {
		if err := s.checkClaimedChildren(repo, m); err != nil {
			return err
		}
	}
	_, err := readLink(s.revisionPath(ref, "link"))
	isNew := err != nil
	if err := s.putRevision(ctx, repo, m, origin); err != nil {
		return err
	}
	if err := s.addReferrer(repo, m); err != nil {
		return err
	}
	if err := s.setStanding(ref, origin, isNew, tagged); err != nil {
		return err
	}
	if tagged {
		if err := s.setTag(name); err != nil {
			return err
		}
	}
	s.claims.settle(repo, m.Blobs...)
	s.children.settle(repo, m.Children...)
	switch {
	case tagged:
		s.claims.endPush(repo)
		s.children.endPush(repo)
	case origin == Pushed && m.Subject == "":
		s.children.add(ref, askLifetime) // for the index that may follow
	}
	if !isNew {
		s.Touch(repo, m)
	}
	return nil
}

// checkClaimedChildren allows an absent child, but not one that the client was told is here.
func (s *Store) checkClaimedChildren(repo string, m *Manifest) error {
	for _, d := range m.Children {
		if child := (Ref{repo, d}); s.children.has(child) {
			if _, err := s.Manifest(child); errors.Is(err, ErrNotFound) {
				s.children.settle(repo, d)
				return fmt.Errorf("%w: %s was pruned during the push; push again", ErrMissingBlob, d)
			}
		}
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
