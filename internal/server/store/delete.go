package store

import (
	"os"
	"slices"
)

// DeleteManifest removes a manifest from its repository, with the tags that
// name it, which it returns. Prune frees the bytes.
func (s *Store) DeleteManifest(ref Ref) ([]Name, error) {
	s.writes.Lock()
	defer s.writes.Unlock()
	if _, err := readLink(s.revisionPath(ref, linkFile)); err != nil {
		return nil, err
	}
	s.changed.add(ref.Repo)
	s.childClaims.end(ref.Repo, ref.Digest)

	removed, err := s.removeTagsOf(ref)
	if err != nil {
		return nil, err
	}
	if err := s.releaseDependents(ref); err != nil {
		return nil, err
	}
	if err := s.removeRevision(ref); err != nil {
		return nil, err
	}
	return removed, nil
}

func (s *Store) removeTagsOf(ref Ref) ([]Name, error) {
	names, err := s.names(ref.Repo)
	if err != nil {
		return nil, err
	}
	names = slices.DeleteFunc(names, func(name Name) bool { return name.Digest != ref.Digest })
	for _, name := range names {
		if err := s.removeName(name); err != nil {
			return nil, err
		}
	}
	return names, nil
}

// releaseDependents keeps a manifest's children and referrers from passing,
// once it is gone, for images that were pushed by digest.
func (s *Store) releaseDependents(ref Ref) error {
	dependents, err := listDigests(s.referrersPath(ref, ""))
	if err != nil {
		return err
	}
	if m, err := s.Manifest(ref); err == nil {
		dependents = append(dependents, m.Children...)
	}
	for _, d := range dependents {
		if err := s.release(Ref{ref.Repo, d}); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) removeRevision(ref Ref) error {
	defer s.manifests.forget(ref)
	if err := removeFile(s.revisionPath(ref, linkFile)); err != nil {
		return err
	}
	return os.RemoveAll(s.revisionPath(ref, ""))
}
