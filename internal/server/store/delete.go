package store

import (
	"os"
)

// DeleteManifest removes a manifest from its repository, with the tags that
// name it, which it returns. Prune frees the bytes.
func (s *Store) DeleteManifest(ref Ref) ([]Name, error) {
	s.writes.Lock()
	defer s.writes.Unlock()
	if _, err := readLink(s.revisionPath(ref, "link")); err != nil {
		return nil, err
	}
	s.changed.add(ref.Repo)
	s.children.settle(ref.Repo, ref.Digest)

	names, err := s.names(ref.Repo)
	if err != nil {
		return nil, err
	}
	var removed []Name
	for _, name := range names {
		if name.Digest != ref.Digest {
			continue
		}
		removed = append(removed, name)
		if err := s.removeName(name); err != nil {
			return nil, err
		}
	}

	// Without their parent, these would pass for images that were pushed by digest.
	dependents, err := listDigests(s.referrersPath(ref, ""))
	if err != nil {
		return nil, err
	}
	if m, err := s.Manifest(ref); err == nil {
		dependents = append(dependents, m.Children...)
	}
	for _, d := range dependents {
		if err := s.release(Ref{ref.Repo, d}); err != nil {
			return nil, err
		}
	}
	return removed, s.removeRevision(ref)
}

func (s *Store) removeRevision(ref Ref) error {
	defer s.manifests.forget(ref)
	if err := removeFile(s.revisionPath(ref, "link")); err != nil {
		return err
	}
	return os.RemoveAll(s.revisionPath(ref, ""))
}
