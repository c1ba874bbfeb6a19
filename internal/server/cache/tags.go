package cache

import (
	"context"
	"errors"
	"slices"

	"github.com/kreg-dev/kreg/internal/api/artifact"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/server/store"
	"github.com/kreg-dev/kreg/internal/upstream"
)

// Tags lists, sorted, the stored and pinned tags of a repository and those of its
// upstream. The list is whole, or there is an error. The parent is left out, since
// it lists only what was published to it.
func (c *Cache) Tags(ctx context.Context, q Query) ([]string, error) {
	if !imageref.IsUpstream(q.Repo) || artifact.IsReserved(q.Repo) {
		return c.store.Tags(ctx, q.Repo)
	}
	standIns, copies, err := c.localTags(ctx, q)
	if err != nil {
		return nil, err
	}
	theirs, err := upstreamTags(ctx, q)
	tags := slices.Concat(standIns, copies, theirs)
	if err != nil && (len(tags) == 0 || !hasNoMoreTags(err, len(copies) > 0)) {
		return nil, err
	}
	slices.Sort(tags)
	return slices.Compact(tags), nil
}

// hasNoMoreTags reports whether the local tags are the whole list, given why the upstream's were not read.
func hasNoMoreTags(err error, hasCopies bool) bool {
	if !IsUpstreamError(err) || errors.Is(err, upstream.ErrNotFound) {
		return true
	}
	// Some registries deny a repository that does not exist. One that kreg has copied from does exist.
	isRefusal := errors.Is(err, upstream.ErrDenied) || errors.Is(err, upstream.ErrPrivate)
	return isRefusal && !hasCopies
}

// localTags returns the stand-ins, and the tags that are pinned or cached for the project.
func (c *Cache) localTags(ctx context.Context, q Query) (standIns, copies []string, err error) {
	stored, err := c.store.Tags(ctx, q.Repo)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, nil, err
	}
	for _, name := range stored {
		tag, err := c.store.Tag(q.Repo, name)
		if err != nil {
			return nil, nil, err
		}
		if tag.Pushed != "" {
			standIns = append(standIns, name)
		}
		if tag.Cached(q.Mirrors.Of(q.Repo)...) != "" {
			copies = append(copies, name)
		}
	}
	for _, pin := range q.Pins.Names() {
		if pin.Repo == q.Repo && pin.Tag != "" {
			copies = append(copies, pin.Tag)
		}
	}
	return standIns, copies, nil
}

func upstreamTags(ctx context.Context, q Query) ([]string, error) {
	n, err := q.network()
	if err != nil {
		return nil, err
	}
	ctx, cancel := n.WhileOnline(ctx)
	defer cancel()
	tags, err := n.origin(q.Repo).Tags(ctx)
	if err != nil {
		return nil, UpstreamError{err}
	}
	return tags, nil
}
