package store

import (
	"context"
	"errors"
	"os"
	"path"
	"slices"

	"github.com/distribution/distribution/v3"

	"github.com/kreg-dev/kreg/internal/image/imageref"
)

// catalogKey is where listings keeps the repositories; each other key is a repository with its tags.
const catalogKey = ""

// Repositories returns the sorted names of the repositories that hold a manifest. Callers must not change them.
func (s *Store) Repositories(ctx context.Context) ([]string, error) {
	return s.listings.get(catalogKey, func(string) ([]string, error) {
		repos := []string{}
		err := s.walkRepos(ctx, "", repoWalk{
			descend: func(string) bool { return true },
			visit: func(repo string) error {
				repos = append(repos, repo)
				return nil
			},
		})
		slices.Sort(repos)
		return repos, err
	})
}

// Tags returns the sorted tags of a repository, pushed and cached. Callers must not change them.
func (s *Store) Tags(ctx context.Context, repo string) ([]string, error) {
	return s.listings.get(repo, func(string) ([]string, error) {
		repository, err := s.repository(ctx, repo)
		if err != nil {
			return nil, err
		}
		tags, err := repository.Tags(ctx).All(ctx)
		if _, ok := errors.AsType[distribution.ErrRepositoryUnknown](err); ok {
			_, err := os.Stat(s.repoPath(repo, "_manifests"))
			return []string{}, notFound(err)
		}
		return tags, err
	})
}

// names returns every name in repo, sorted by tag.
func (s *Store) names(repo string) ([]Name, error) {
	tags, err := listDir(s.tagPath(repo, "", ""))
	if err != nil {
		return nil, err
	}
	var names []Name
	for _, tag := range tags {
		if CheckTag(tag) != nil {
			continue // such as a file manager's .DS_Store
		}
		key := tagKey{repo, tag}
		stored, err := s.loadTag(key)
		if err != nil {
			return nil, err
		}
		names = append(names, stored.names(key)...)
	}
	return names, nil
}

// StandIns returns the tags that were pushed under an upstream's name. Callers must not change them.
func (s *Store) StandIns(ctx context.Context) ([]Name, error) {
	return s.standIns.get(struct{}{}, func(struct{}) ([]Name, error) { return s.loadStandIns(ctx) })
}

func (s *Store) loadStandIns(ctx context.Context) ([]Name, error) {
	var standIns []Name
	walk := repoWalk{
		descend: func(dir string) bool { return imageref.IsUpstream(dir + "/") },
		visit: func(repo string) error {
			if !imageref.IsUpstream(repo) {
				return nil // one of kreg's own that is named like a host
			}
			names, err := s.names(repo)
			pushed := slices.DeleteFunc(names, func(name Name) bool { return name.Origin != Pushed })
			standIns = append(standIns, pushed...)
			return err
		},
	}
	err := s.walkRepos(ctx, "", walk)
	return standIns, err
}

// repoWalk says which folders walkRepos enters, and what it does with each repository.
type repoWalk struct {
	descend func(dir string) bool
	visit   func(repo string) error
}

// walkRepos visits the repositories at and below dir. Unlike distribution's
// walk, it skips whole hosts, and survives a sweep that removes what it is reading.
func (s *Store) walkRepos(ctx context.Context, dir string, walk repoWalk) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	entries, err := os.ReadDir(s.repoPath(dir))
	if err != nil {
		return allowMissing(notFound(err))
	}
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		switch {
		case entry.Name() == "_manifests" && dir != "":
			err = walk.visit(dir)
		case entry.IsDir() && validComponent(entry.Name()) && walk.descend(name):
			err = s.walkRepos(ctx, name, walk)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
