package pull

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/kreg-dev/kreg/internal/api"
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
	// Kind is empty for an image.
	Kind   api.Kind `json:"kind,omitempty"`
	Name   string   `json:"name"`
	Digest string   `json:"digest"`
	// Target is the name that it has there.
	Target string `json:"target"`
	// Present is whether it was there already.
	Present bool  `json:"present"`
	Bytes   int64 `json:"bytes"`
}

// Publish copies all of the lock to a target. What kreg lacks of an image, such as other
// platforms, streams from the upstream and is not stored on the way.
func (p *Puller) Publish(ctx context.Context, to Target) ([]Published, error) {
	images, imagesErr := each(ctx, p.Lock.Refs(), func(ref imageref.Ref) (Published, error) {
		return p.publish(ctx, to, ref)
	})
	items, itemsErr := p.publishItems(ctx, to)
	return append(images, items...), errors.Join(imagesErr, itemsErr)
}

func (p *Puller) publish(ctx context.Context, to Target, ref imageref.Ref) (Published, error) {
	destination := to.Client.ParentDestination(ref)
	_, isAlias := p.Lock.Alias(ref)
	tag, present, err := to.chooseTag(ctx, destination, ref, isAlias)
	if err != nil {
		return Published{}, err
	}
	result := Published{Name: ref.WithDigest("").String(), Digest: ref.Digest, Target: destination.String() + ":" + tag}
	if present {
		_, err := readWhole(ctx, destination, ref.Digest, p.Platforms)
		if err != nil && !errors.Is(err, image.ErrNotFound) {
			return result, err
		}
		result.Present = err == nil
	}
	if result.Present || to.DryRun {
		return result, nil
	}

	from := p.Direct(ref)
	m, err := p.read(ctx, from, ref)
	if err != nil {
		return result, err
	}
	transfer := p.Progress.Start(lockfile.Key(ref), m.TotalSize())
	err = from.Copy(ctx, m, destination, tag, transfer)
	transfer.Done(err)
	result.Bytes = from.Bytes()
	return result, err
}

// chooseTag prefers the pin's own tag. A pin is fetched by digest, but
// registries clean up what has no tag, so one that has none, is kreg's own
// invention, or is taken by another branch's pin gets a tag from its digest.
func (to Target) chooseTag(
	ctx context.Context, destination image.Repository, ref imageref.Ref, isAlias bool,
) (tag string, present bool, err error) {
	if ref.Tag != "" && !isAlias {
		digest, err := to.digestAt(ctx, destination, ref.Tag)
		if err != nil {
			return "", false, err
		}
		if digest == "" || digest == ref.Digest || to.Overwrite {
			return ref.Tag, digest == ref.Digest, nil
		}
	}
	tag = imageref.DigestTag(ref.Digest)
	digest, err := to.digestAt(ctx, destination, tag)
	return tag, digest == ref.Digest, err
}

// digestAt returns "" for a tag that does not exist.
func (to Target) digestAt(ctx context.Context, destination image.Repository, tag string) (string, error) {
	digest, err := destination.Resolve(ctx, tag)
	// Some registries deny a repository until its first push.
	isNew := errors.Is(err, upstream.ErrDenied) && !to.DryRun
	if isNew || errors.Is(err, image.ErrNotFound) {
		return "", nil
	}
	return digest, err
}

// TargetURL returns the address of the cache that prefix names, or with no prefix
// parentURL. A bare host that is the parent's is reached as the parent is.
func TargetURL(prefix, parentURL string) (string, error) {
	target, err := upstream.ParseURL(cmp.Or(prefix, parentURL))
	if err != nil {
		return "", err
	}
	parent, err := upstream.ParseURL(parentURL)
	if err == nil && parent.Host == target.Host && !strings.Contains(prefix, "://") {
		target.Scheme = parent.Scheme
	}
	return target.String(), nil
}
