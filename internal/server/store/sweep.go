package store

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/opencontainers/go-digest"
)

// sweep removes what has no keeper: names, then manifests, then blobs, so that
// a crash never leaves a name without its content.
func (s *Store) sweep(all *survey, evicted []Image, dryRun bool) (Pruned, error) {
	var result Pruned
	for _, repo := range all.repos {
		for _, rev := range repo.each {
			if rev.keepers == 0 {
				result.Manifests++
			}
		}
	}
	if !dryRun {
		if err := s.sweepRepos(all, evicted); err != nil {
			return result, err
		}
	}
	for d, f := range all.blobs {
		if f.keepers > 0 {
			result.Remaining += f.size
			continue
		}
		freed, err := s.claims.unlessClaimed(d, func() error {
			if dryRun {
				return nil
			}
			defer s.blobs.forgetAll()
			return os.RemoveAll(s.blobDir(d))
		})
		switch {
		case err != nil:
			return result, err
		case freed:
			result.Blobs++
			result.Freed += f.size
		default:
			result.Spared += f.size
			result.Remaining += f.size
		}
	}
	return result, nil
}

func (s *Store) sweepRepos(all *survey, evicted []Image) error {
	defer s.listings.forgetAll()
	for _, image := range evicted {
		if err := s.removeName(image.Name); err != nil {
			return err
		}
	}
	for name, repo := range all.repos {
		empty := true
		for i, rev := range repo.revisions {
			if rev != nil && rev.keepers > 0 {
				empty = false
			} else if err := s.sweepRevision(repo, Ref{name, repo.digests[i]}, rev); err != nil {
				return err
			}
		}
		if empty {
			if err := s.removeRepo(name); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Store) sweepRevision(repo *repoSurvey, ref Ref, rev *revision) error {
	if err := s.removeRevision(ref); err != nil || rev == nil {
		return err
	}
	for _, f := range rev.files {
		if f.keepers == 0 {
			if err := os.RemoveAll(s.layerPath(Ref{ref.Repo, f.digest}, "")); err != nil {
				return err
			}
		}
	}
	if rev.links != nil && slices.ContainsFunc(rev.links.referrers, func(d digest.Digest) bool { return repo.revision(d).keepers > 0 }) {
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
	// Remove fails at the first directory that holds another repository.
	for dir := s.repoPath(name); dir != s.repoPath("") && os.Remove(dir) == nil; {
		dir = filepath.Dir(dir)
	}
	return nil
}
