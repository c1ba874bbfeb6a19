package pull

import (
	"context"
	"errors"
	"fmt"

	"github.com/kreg-dev/kreg/internal/image"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/upstream"
)

// ErrOffline means that something is not stored, and the Puller has no Upstreams.
var ErrOffline = errors.New("it is not stored, and kreg is offline; fetch it with `kreg pull`, or bring it with `kreg import`")

// resolve finds the digest of a tag in the daemon's order: the parent, the
// upstream, and when these fail the cache.
func (p *Puller) resolve(ctx context.Context, ref imageref.Ref) (string, error) {
	host, path, _ := ref.Upstream()
	if parent := p.parent(ref); parent != nil {
		d, err := parent.Head(ctx, ref.Tag)
		if err == nil {
			return d.Digest.String(), nil
		}
		p.parentFailed(ctx, err)
	}
	failure := ErrOffline
	if p.Upstreams != nil {
		d, err := p.Upstreams.Repository(host, path).Head(ctx, ref.Tag)
		if err == nil {
			return d.Digest.String(), nil
		}
		if errors.Is(err, upstream.ErrNotFound) {
			return "", fmt.Errorf("%w; check the name and the tag", err)
		}
		failure = err
	}
	source := image.Stored(p.Kreg, ref.Repository)
	if p.daemonMayHelp(ref) {
		source = image.Through(p.Kreg, ref.Repository)
	}
	m, err := image.Peek(ctx, source, ref.Tag)
	if err != nil {
		return "", failure
	}
	if p.Upstreams != nil {
		p.Log.Warnf("taking %s as kreg serves it, since its upstream could not be asked: %v", ref, failure)
	}
	return m.Digest.String(), nil
}

// Latest asks the upstream itself, past pins and caches, where a tag points now.
func (p *Puller) Latest(ctx context.Context, ref imageref.Ref) (string, error) {
	host, path, _ := ref.Upstream()
	repository := p.Upstreams.Repository(host, path)
	d, err := repository.Head(ctx, ref.Tag)
	if err != nil || d.Digest.String() == ref.Digest {
		return d.Digest.String(), err
	}
	// A digest that goes into a lock is computed, not taken on trust.
	m, err := repository.Manifest(ctx, ref.Tag)
	return m.Digest.String(), err
}

// parent returns nil if there is none, or if it has failed during this run.
func (p *Puller) parent(ref imageref.Ref) *upstream.Repository {
	if p.Upstreams == nil || p.parentDown.Load() {
		return nil
	}
	host, path, _ := ref.Upstream()
	return p.Upstreams.Parent(host, path)
}

func (p *Puller) parentFailed(ctx context.Context, err error) {
	if ctx.Err() != nil || errors.Is(err, upstream.ErrNotFound) || errors.Is(err, image.ErrNotFound) {
		return
	}
	// Some registries deny what they lack, so a denial says nothing of the next image.
	if !errors.Is(err, upstream.ErrDenied) {
		p.parentDown.Store(true)
	}
	if !p.parentWarned.Swap(true) {
		p.Log.Warnf("going on without the parent cache: %v", err)
	}
}

func (p *Puller) daemonMayHelp(ref imageref.Ref) bool {
	host, _, _ := ref.Upstream()
	_, named := p.Settings.Upstreams[host]
	return p.Upstreams != nil && !p.Settings.Offline && (named || p.Settings.Parent != nil && p.parentWarned.Load())
}
