package store

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/opencontainers/go-digest"
)

// SweepCount is a moment, as counted in the starts and ends of sweeps.
type SweepCount uint64

// Sweeps returns the present moment, for SweptSince.
func (s *Store) Sweeps() SweepCount { return SweepCount(s.sweeps.Load()) }

// SweptSince reports whether Prune has been removing files since a moment, and
// waits until it has finished. What was missing then may be a name's past image,
// or one that was fetched and evicted at once, and is worth another look.
func (s *Store) SweptSince(then SweepCount) bool {
	wasIdle := then%2 == 0
	if wasIdle && s.Sweeps() == then {
		return false
	}
	s.writes.RLock()
	defer s.writes.RUnlock()
	return true
}

// sweep removes what has no reference: names, then manifests, then blobs, so that
// a crash never leaves a name without its content.
func (s *Store) sweep(all *inventory, evicted []Image, dryRun bool) (Pruned, error) {
	result := Pruned{Evicted: evicted, Manifests: all.unreferencedManifests()}
	if dryRun {
		err := s.sweepBlobs(all, &result, func(digest.Digest) error { return nil })
		return result, err
	}

	s.sweeps.Add(1)
	defer s.sweeps.Add(1)
	// A tag that has other digests is rewritten, which on a full disk must wait until there is room.
	evictErr := s.evict(evicted)
	if evictErr != nil && !IsFull(evictErr) {
		return Pruned{}, evictErr
	}
	if err := s.sweepRepos(all); err != nil {
		return Pruned{}, err
	}
	if err := s.sweepBlobs(all, &result, s.removeBlob); err != nil {
		return Pruned{}, err
	}
	if evictErr != nil {
		return result, s.evict(evicted)
	}
	return result, nil
}

func (all *inventory) unreferencedManifests() (count int) {
	for _, repo := range all.repos {
		for _, rev := range repo.each {
			if rev.refCount == 0 {
				count++
			}
		}
	}
	return count
}

func (s *Store) evict(images []Image) error {
	for _, image := range images {
		if err := s.removeName(image.Name); err != nil {
			return err
		}
	}
	return nil
}

// sweepBlobs calls remove for each blob with no reference and no claim, and counts them all in result.
func (s *Store) sweepBlobs(all *inventory, result *Pruned, remove func(digest.Digest) error) error {
	for d, f := range all.blobs {
		if f.refCount > 0 {
			result.Remaining += f.size
			continue
		}
		freed, err := s.blobClaims.unlessClaimed(d, remove)
		if err != nil {
			return err
		}
		if freed {
			result.Blobs++
			result.Freed += f.size
		} else {
			result.Spared += f.size
			result.Remaining += f.size
		}
	}
	return nil
}

func (s *Store) removeBlob(d digest.Digest) error {
	defer s.blobs.forgetAll()
	defer s.checks.forget(d)
	return os.RemoveAll(s.blobDir(d))
}

func (s *Store) sweepRepos(all *inventory) error {
	defer s.listings.forgetAll()
	for name, repo := range all.repos {
		if err := s.sweepRepo(name, repo); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) sweepRepo(name string, repo *repoInventory) error {
	isEmpty := true
	for i, rev := range repo.revisions {
		if rev != nil && rev.refCount > 0 {
			isEmpty = false
			continue
		}
		if err := s.sweepRevision(repo, Ref{name, repo.digests[i]}, rev); err != nil {
			return err
		}
	}
	if isEmpty {
		return s.removeRepo(name)
	}
	return nil
}

// sweepRevision takes a nil rev for one that could not be read.
func (s *Store) sweepRevision(repo *repoInventory, ref Ref, rev *revision) error {
	if err := s.removeRevision(ref); err != nil {
		return err
	}
	if rev == nil {
		return nil
	}
	for _, f := range rev.files {
		if f.refCount > 0 {
			continue
		}
		if err := os.RemoveAll(s.layerPath(Ref{ref.Repo, f.digest}, "")); err != nil {
			return err
		}
	}
	isKept := func(d digest.Digest) bool { return repo.revision(d).refCount > 0 }
	if rev.links != nil && slices.ContainsFunc(rev.links.referrers, isKept) {
		return nil // a referrer with a tag of its own is still listed
	}
	return os.RemoveAll(s.referrersPath(ref, ""))
}

// removeRepo removes a repository of which nothing is kept. A push in progress
// loses only its layer links, which its manifest makes again.
func (s *Store) removeRepo(name string) error {
	defer s.standIns.forgetAll()
	defer s.tags.forgetAll()
	for _, dir := range []string{"_manifests", "_layers"} {
		if err := os.RemoveAll(s.repoPath(name, dir)); err != nil {
			return err
		}
	}
	for dir := s.repoPath(name); dir != s.repoPath(""); dir = filepath.Dir(dir) {
		if err := os.Remove(dir); err != nil {
			break // it holds another repository
		}
	}
	return nil
}
