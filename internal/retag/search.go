package retag

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/kreg-dev/kreg/internal/artifact"
	"github.com/kreg-dev/kreg/internal/imageref"
	"github.com/kreg-dev/kreg/internal/upstream"
)

// tags is a repository of images.
type tags struct {
	// digest returns "" for a tag that does not exist.
	digest func(ctx context.Context, tag string) (string, error)
	list   func(context.Context) ([]string, error)
}

func (r *Retagger) tagsOf(source imageref.Ref) tags {
	host, path, ok := source.Upstream()
	if !ok {
		return tags{
			digest: func(ctx context.Context, tag string) (string, error) {
				m, err := artifact.Peek(ctx, artifact.Stored(r.Client, source.Repository), tag)
				if errors.Is(err, artifact.ErrNotFound) {
					return "", nil
				} else if err != nil {
					return "", err
				}
				return m.Digest.String(), nil
			},
			list: func(ctx context.Context) ([]string, error) {
				return remote.List(r.Client.Repository(source.Repository), r.Client.Options(ctx)...)
			},
		}
	}
	repository := r.Upstreams.Repository(host, path)
	return tags{list: repository.Tags, digest: func(ctx context.Context, tag string) (string, error) {
		d, err := repository.Head(ctx, tag)
		if errors.Is(err, upstream.ErrNotFound) {
			return "", nil
		}
		return d.Digest.String(), err
	}}
}

// search looks for the newest commit of a branch that has an image.
type search struct {
	tags   tags
	git    Git
	remote gitRemote
}

type match struct {
	commit, tag, digest string
	// behind is how many newer commits have no image.
	behind int
}

// newest first asks for the head's likeliest tags, since a busy project's list of
// tags runs to many pages.
func (s search) newest(ctx context.Context, head string, depth int) (match, error) {
	candidates, err := s.candidates(head)
	if err != nil {
		return match{}, err
	}
	if found, err := s.first(ctx, head, candidates[:min(len(candidates), len(usualLengths()))]); found.digest != "" || err != nil {
		return found, err
	}
	commits := []string{head}
	if depth > 1 {
		if commits, err = s.remote.history(ctx, depth); err != nil {
			return match{}, err
		}
	}
	listed, listErr := s.tags.list(ctx)
	slices.Sort(listed)
	for behind, commit := range commits {
		if candidates, err = s.candidates(commit); err != nil {
			return match{}, err
		}
		if listErr == nil {
			candidates = slices.DeleteFunc(candidates, func(tag string) bool {
				_, exists := slices.BinarySearch(listed, tag)
				return !exists
			})
		}
		if found, err := s.first(ctx, commit, candidates); found.digest != "" || err != nil {
			found.behind = behind
			return found, err
		}
	}
	return match{}, fmt.Errorf("no image is tagged %s for any of the newest %d commits of %s, whose head is %s; wait for its build, go further back with --depth, or describe the tags with --commit-tag",
		cmp.Or(s.git.CommitTag, "{commit}"), len(commits), s.git.Ref, head)
}

func (s search) first(ctx context.Context, commit string, candidates []string) (match, error) {
	for _, tag := range candidates {
		if digest, err := s.tags.digest(ctx, tag); digest != "" || err != nil {
			return match{commit: commit, tag: tag, digest: digest}, err
		}
	}
	return match{}, nil
}

func usualLengths() []int { return []int{7, 8, 9, 10, 12, 40} }

// candidates lists the tags that commit's image may have, likeliest first.
func (s search) candidates(commit string) ([]string, error) {
	template := cmp.Or(s.git.CommitTag, "{commit}")
	if !strings.Contains(template, "{commit") {
		return nil, fmt.Errorf("the template %q does not name the commit; write one like sha-{commit}", template)
	}
	if !strings.Contains(template, "{commit}") {
		tag, err := fill(template, s.git, commit)
		return []string{tag}, err
	}
	lengths := usualLengths()
	for length := minCommitLength; length <= maxCommitLength; length++ {
		if !slices.Contains(lengths, length) {
			lengths = append(lengths, length)
		}
	}
	var candidates []string
	for _, length := range lengths {
		tag, err := fill(template, s.git, commit[:length])
		if err != nil {
			return nil, err
		}
		candidates = append(candidates, tag)
	}
	if s.git.CommitTag == "" {
		candidates = append(candidates, "sha-"+commit[:7], "sha-"+commit[:40]) // docker/metadata-action's
	}
	return candidates, nil
}
