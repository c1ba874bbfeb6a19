package store

import (
	"os"
	"path/filepath"

	"github.com/opencontainers/go-digest"
)

// sweep removes what is not kept: names, then manifests, then blobs, so that a
// crash never leaves a name without its content.
func (s *Store) sweep(all *survey, kept *marks, evicted []Image, dryRun bool) (Pruned, error) {
	var result Pruned
	if !dryRun {
		defer s.listings.forgetAll()
		for _, image := range evicted {
			if err := s.setTag(Name{Repo: image.Repo, Tag: image.Tag, Origin: Cached}); err != nil {
				return result, err
			}
		}
	}
	for name, repo := range all.repos {
		var doomed []digest.Digest
		for d := range repo.revisions {
			if kept.manifests[Ref{name, d}] == 0 {
				doomed = append(doomed, d)
			}
		}
		result.Manifests += len(doomed)
		if !dryRun && (len(doomed)+len(repo.broken) > 0 || len(repo.revisions) == 0) {
			if err := s.sweepRepo(name, repo, doomed, kept); err != nil {
				return result, err
			}
		}
	}
	for d, size := range all.blobs {
		if kept.blobs[d] > 0 {
			result.Remaining += size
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
			result.Freed += size
		default:
			result.Spared += size
			result.Remaining += size
		}
	}
	return result, nil
}

func (s *Store) sweepRepo(name string, repo *repoSurvey, doomed []digest.Digest, kept *marks) error {
	if len(doomed) == len(repo.revisions) {
		return s.removeRepo(name, append(doomed, repo.broken...))
	}
	for _, d := range append(doomed, repo.broken...) {
		ref := Ref{name, d}
		if err := s.removeRevision(ref); err != nil {
			return err
		}
	}
	for _, d := range doomed {
		if err := os.RemoveAll(s.referrersPath(Ref{name, d}, "")); err != nil {
			return err
		}
		for _, file := range repo.revisions[d].files {
			if kept.blobs[file] == 0 {
				if err := os.RemoveAll(s.layerPath(Ref{name, file}, "")); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// removeRepo removes a repository of which nothing is kept. A push in progress
// loses only its layer links, which its manifest makes again.
func (s *Store) removeRepo(name string, revisions []digest.Digest) error {
	defer s.tags.forgetAll()
	for _, d := range revisions {
		if err := s.removeRevision(Ref{name, d}); err != nil {
			return err
		}
	}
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
