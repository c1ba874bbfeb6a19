package store

import (
	"context"
	"errors"

	"github.com/opencontainers/go-digest"
)

// Verified says what Verify found.
type Verified struct {
	// Files and Bytes count the blobs and manifests that were hashed.
	Files int
	Bytes int64
	// Damaged are those that did not match their digests. They have been removed.
	Damaged []digest.Digest
	// Broken are the names that needed one of them, and the pushed ones that lack any part.
	Broken []Name
}

// Verify hashes everything that is stored. Reads and writes go on meanwhile.
func (s *Store) Verify(ctx context.Context, pins []Name) (Verified, error) {
	// Or a name whose image is being pruned would seem broken.
	s.pruning.Lock()
	defer s.pruning.Unlock()
	s.forgetAll()

	var result Verified
	damaged := map[digest.Digest]bool{}
	err := s.walkBlobs(ctx, func(d digest.Digest, size int64) error {
		result.Files++
		result.Bytes += size
		err := s.verifyFile(d)
		if errors.Is(err, errDamaged) {
			damaged[d] = true
			result.Damaged = append(result.Damaged, d)
		}
		return allowMissing(err)
	})
	if err != nil {
		return Verified{}, err
	}

	all, err := s.scan(ctx)
	if err != nil {
		return Verified{}, err
	}
	for _, name := range all.names(pins) {
		if s.isBroken(name, damaged) {
			result.Broken = append(result.Broken, name)
		}
	}
	return result, nil
}

// names is roots, with the names whose manifest is missing.
func (all *inventory) names(pins []Name) []Name {
	names := all.roots(pins)
	addMissing := func(candidates []Name) {
		for _, name := range candidates {
			if all.revision(name.ref()) == nil {
				names = append(names, name)
			}
		}
	}
	addMissing(pins)
	for _, repo := range all.repos {
		addMissing(repo.names)
	}
	return names
}

// isBroken allows a cached image to lack what was never fetched, and any index to lack children.
func (s *Store) isBroken(name Name, damaged map[digest.Digest]bool) bool {
	seen := map[digest.Digest]bool{}
	for queue := []digest.Digest{name.Digest}; len(queue) > 0; queue = queue[1:] {
		ref := Ref{name.Repo, queue[0]}
		if seen[ref.Digest] {
			continue
		}
		seen[ref.Digest] = true
		m, err := s.Manifest(ref)
		if err != nil {
			wasPushed := name.Origin == Pushed && ref.Digest == name.Digest
			if damaged[ref.Digest] || wasPushed || s.hasRevision(ref) {
				return true
			}
			continue
		}
		for _, d := range m.RequiredBlobs() {
			if damaged[d] || (name.Origin == Pushed && !s.HasBlob(Ref{name.Repo, d})) {
				return true
			}
		}
		queue = append(queue, m.Children...)
	}
	return false
}
