package pull

import (
	"context"
	"errors"
	"slices"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/image"
	"github.com/kreg-dev/kreg/internal/image/imageref"
)

// publishItems leaves out what is private, and what the lock itself holds.
func (p *Puller) publishItems(ctx context.Context, to Target) ([]Published, error) {
	groups := byName(p.Lock.SortedItems())
	results, err := eachOf(ctx, "addresses", groups, nameOf, func(group []api.Item) ([]Published, error) {
		var published []Published
		for _, pin := range group {
			result, err := p.publishItem(ctx, to, pin)
			if errors.Is(err, errSkipped) {
				continue
			}
			if err != nil {
				return nil, err
			}
			published = append(published, result)
		}
		return published, nil
	})
	return slices.Concat(results...), err
}

func (p *Puller) publishItem(ctx context.Context, to Target, pin api.Item) (Published, error) {
	ref, needed := storedAs(pin)
	if !needed {
		return Published{}, errSkipped
	}
	if pin.Private {
		p.Log.Infof("Skipping %s: it is private", pin.Key())
		return Published{}, errSkipped
	}
	destination := to.Client.ParentDestination(ref)
	tag := ref.Tag
	if tag == "" { // Registries clean up what has no tag.
		tag = imageref.DigestTag(ref.Digest)
	}
	result := Published{Kind: pin.Kind, Name: pin.Key(), Digest: ref.Digest, Target: destination.String() + ":" + tag}
	there, err := to.wholeAt(ctx, destination, tag)
	if err != nil {
		return result, err
	}
	// Two bundles of one commit differ in their bytes, and either will do.
	isBundle := pin.Kind == api.KindGit && there != "" && !to.Overwrite
	if isBundle || (there != "" && there == ref.Digest) {
		result.Digest = there
		result.Present = true
	}
	if result.Present || to.DryRun {
		return result, nil
	}

	if _, err := p.item(ctx, pin); err != nil {
		return result, err
	}
	m, err := image.Read(ctx, p.Kreg.Stored(ref.Repository), ref.Identifier())
	if err != nil {
		return result, err
	}
	result.Digest = m.Digest.String()
	result.Bytes = m.TotalSize()
	transfer := p.Progress.Start(pin.Key(), result.Bytes)
	err = image.Copy(ctx, m, destination, tag, transfer)
	transfer.Done(err)
	return result, err
}

// wholeAt is like digestAt, but also returns "" for an artifact that has lost a part.
func (to Target) wholeAt(ctx context.Context, destination image.Repository, tag string) (string, error) {
	digest, err := to.digestAt(ctx, destination, tag)
	if digest == "" {
		return "", err
	}
	_, err = image.Read(ctx, destination, digest)
	if errors.Is(err, image.ErrNotFound) {
		return "", nil
	}
	return digest, err
}
