package pull

import (
	"context"
	"errors"
	"strings"

	"github.com/kreg-dev/kreg/internal/image"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/project/lockfile"
	"github.com/kreg-dev/kreg/internal/upstream"
)

// Target is a registry that serves, or will serve, as a parent cache.
type Target struct {
	// Client has the target as its parent.
	Client *upstream.Client
	// Overwrite moves a tag that points elsewhere.
	Overwrite bool
	// DryRun only looks.
	DryRun bool
}

// Published is one pin in a Target.
type Published struct {
	Name   string `json:"name"`
	Digest string `json:"digest"`
	// Target is the name that it has there.
	Target string `json:"target"`
	// Present is whether it was there already.
	Present bool  `json:"present"`
	Bytes   int64 `json:"bytes"`
}

// Publish copies all of the lock to a target. What kreg lacks, such as other
// platforms, streams from the upstream and is not stored on the way.
func (p *Puller) Publish(ctx context.Context, to Target) ([]Published, error) {
	return each(ctx, p.Lock.Refs(), func(ctx context.Context, ref imageref.Ref) (Published, error) {
		return p.publish(ctx, to, ref)
	})
}

func (p *Puller) publish(ctx context.Context, to Target, ref imageref.Ref) (result Published, err error) {
	host, repository, _ := ref.Upstream()
	there := to.Client.Parent(host, repository)
	_, isAlias := p.Lock.Alias(ref)
	tag, present, err := to.chooseTag(ctx, there, ref, isAlias)
	if err == nil && present {
		_, err = p.Platforms.read(ctx, image.Upstream(there), ref.Digest)
		if present = err == nil; errors.Is(err, image.ErrNotFound) {
			err = nil
		}
	}
	result = Published{Name: ref.WithDigest("").String(), Digest: ref.Digest, Target: there.String() + ":" + tag, Present: present}
	if err != nil || present || to.DryRun {
		return result, err
	}

	from := p.origins(ref)
	m, err := p.Platforms.read(ctx, from, ref.Digest)
	if err != nil {
		return result, err
	}
	transfer := p.Progress.Start(lockfile.Key(ref), m.TotalSize())
	defer func() { transfer.Done(err) }()
	err = from.transfer(ctx, func() error { return image.Push(ctx, there, tag, m, transfer) })
	result.Bytes = from.bytes.Load()
	return result, err
}

// chooseTag prefers the pin's own tag. A pin is fetched by digest, but
// registries clean up what has no tag, so one that has none, is kreg's own
// invention, or is taken by another branch's pin gets a tag from its digest.
func (to Target) chooseTag(ctx context.Context, there *upstream.Repository, ref imageref.Ref, isAlias bool) (tag string, present bool, err error) {
	_, hex, _ := strings.Cut(ref.Digest, ":")
	tags := []string{ref.Tag, "kreg-" + hex[:32]}
	if ref.Tag == "" || isAlias {
		tags = tags[1:]
	}
	for _, tag = range tags {
		d, err := there.Head(ctx, tag)
		switch {
		// Some registries deny a repository until its first push.
		case errors.Is(err, upstream.ErrNotFound), errors.Is(err, upstream.ErrDenied) && !to.DryRun:
			return tag, false, nil
		case err != nil || d.Digest.String() == ref.Digest || to.Overwrite:
			return tag, d.Digest.String() == ref.Digest, err
		}
	}
	return tag, false, nil
}
