package resolver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/kreg-dev/kreg/internal/image"
	"github.com/kreg-dev/kreg/internal/image/imageref"
)

// Repository takes each part of an image from the first place that has it.
type Repository struct {
	resolver *Resolver
	ref      imageref.Ref
	direct   bool
	places   []place
	bytes    atomic.Int64
}

var _ image.Repository = (*Repository)(nil)

// place is one way to a repository.
type place struct {
	image.Repository
	role role
}

type role int

const (
	asPod role = iota
	inStore
	inParent
	inUpstream
	// viaDaemon is the daemon as a last resort, whose failure adds nothing to the upstream's.
	viaDaemon
)

func (r *Repository) add(repository image.Repository, role role) {
	r.places = append(r.places, place{repository, role})
}

func (r *Repository) addUpstreams() {
	upstreams := r.resolver.Upstreams
	if upstreams == nil {
		return
	}
	if host, path, ok := r.ref.Upstream(); ok {
		if parent := upstreams.Parent(host, path); parent != nil {
			r.add(parent.Images(), inParent)
		}
	}
	if source := r.resolver.sourceOf(r.ref); imageref.IsUpstream(source.Repository) {
		r.add(upstreams.Images(source), inUpstream)
	}
}

// Resolve implements image.Repository.
func (r *Repository) Resolve(ctx context.Context, reference string) (string, error) {
	resolve := func(from place) (string, error) { return from.Resolve(ctx, r.pinned(from, reference)) }
	if !r.direct || image.IsDigest(reference) {
		return first(ctx, r, r.places, resolve)
	}
	if pin, ok := r.pinOf(reference); ok {
		return pin, nil
	}
	digest, err := first(ctx, r, r.only(inParent, inUpstream), resolve)
	if err == nil || ctx.Err() != nil {
		return digest, err
	}
	if errors.Is(err, image.ErrNotFound) {
		return "", fmt.Errorf("%w; check the name and the tag", err)
	}
	fallbacks := r.only(inStore)
	if r.resolver.daemonMayHelp(r.ref, err) {
		fallbacks = slices.Concat(r.only(viaDaemon), fallbacks)
	}
	digest, kregErr := first(ctx, r, fallbacks, resolve)
	if kregErr != nil {
		return "", err
	}
	if r.resolver.Upstreams != nil {
		r.resolver.warnf("taking %s as kreg serves it, since its upstream could not be asked: %v", r.tag(reference), err)
	}
	return digest, nil
}

// Manifest implements image.Repository.
func (r *Repository) Manifest(ctx context.Context, reference string) (*image.Manifest, error) {
	if r.direct && !image.IsDigest(reference) {
		digest, err := r.Resolve(ctx, reference)
		if err != nil {
			return nil, err
		}
		reference = digest
	}
	return first(ctx, r, r.places, func(from place) (*image.Manifest, error) {
		return from.Manifest(ctx, r.pinned(from, reference))
	})
}

// Has implements image.Repository.
func (*Repository) Has(context.Context, v1.Descriptor) (bool, error) { return true, nil }

// Blob implements image.Repository.
func (r *Repository) Blob(ctx context.Context, blob v1.Descriptor) (io.ReadCloser, error) {
	return first(ctx, r, r.places, func(from place) (io.ReadCloser, error) {
		content, err := from.Blob(ctx, blob)
		if err != nil {
			return nil, err
		}
		return &download{ReadCloser: content, ctx: ctx, repository: r, role: from.role}, nil
	})
}

// Tags implements image.Repository.
func (r *Repository) Tags(ctx context.Context) ([]string, error) {
	return first(ctx, r, r.listers(), func(from place) ([]string, error) { return from.Tags(ctx) })
}

// Referrers implements image.Repository.
func (r *Repository) Referrers(ctx context.Context, digest string) ([]v1.Descriptor, error) {
	return first(ctx, r, r.listers(), func(from place) ([]v1.Descriptor, error) { return from.Referrers(ctx, digest) })
}

// listers leaves out the caches, whose lists hold only what was asked of them.
func (r *Repository) listers() []place { return r.only(asPod, inUpstream, viaDaemon) }

// Copy is [image.Copy] for a manifest that was read from r. It starts again
// without the parent if that breaks off or sends wrong bytes.
func (r *Repository) Copy(
	ctx context.Context, m *image.Manifest, to image.Destination, reference string, progress io.Writer,
) error {
	err := image.Copy(ctx, m, to, reference, progress)
	if errors.Is(err, errParentBrokeOff) {
		err = image.Copy(ctx, m, to, reference, progress)
	}
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}

// Bytes counts what has been read of layers and configs.
func (r *Repository) Bytes() int64 { return r.bytes.Load() }

// pinned returns what to ask a place for. kreg is given the tag itself, since it
// has the pins too, and a stand-in outranks them.
func (r *Repository) pinned(from place, reference string) string {
	if from.role == asPod || image.IsDigest(reference) {
		return reference
	}
	pin, _ := r.pinOf(reference)
	return cmp.Or(pin, reference)
}

func (r *Repository) pinOf(tag string) (digest string, ok bool) {
	return r.resolver.lookup(r.tag(tag))
}

func (r *Repository) tag(tag string) imageref.Ref {
	return imageref.Ref{Repository: r.ref.Repository, Tag: tag}
}

func (r *Repository) only(roles ...role) []place {
	return slices.DeleteFunc(slices.Clone(r.places), func(p place) bool { return !slices.Contains(roles, p.role) })
}

// skips reports whether a place is not worth asking, given the failure so far.
func (r *Repository) skips(p place, failure error) bool {
	switch p.role {
	case inParent:
		return r.resolver.parentDown.Load()
	case viaDaemon:
		return !r.resolver.daemonMayHelp(r.resolver.sourceOf(r.ref), failure)
	}
	return false
}

// first returns the first answer that one of places gives. With none, the error
// is that of kreg as a pod sees it, or else the upstream's.
func first[T any](ctx context.Context, r *Repository, places []place, ask func(place) (T, error)) (T, error) {
	var failure error
	for _, from := range places {
		if r.skips(from, failure) {
			continue
		}
		answer, err := ask(from)
		if err == nil || ctx.Err() != nil {
			return answer, err
		}
		switch from.role {
		case inParent:
			r.resolver.parentFailed(ctx, err)
		case asPod, inUpstream:
			failure = cmp.Or(failure, err)
		}
	}
	var none T
	return none, cmp.Or(failure, ErrOffline)
}

var errParentBrokeOff = errors.New("the parent cache broke off")

// download is a blob on its way from a place.
type download struct {
	io.ReadCloser
	ctx        context.Context
	repository *Repository
	role       role
}

func (d *download) Read(p []byte) (int, error) {
	n, err := d.ReadCloser.Read(p)
	d.repository.bytes.Add(int64(n))
	failed := err != nil && !errors.Is(err, io.EOF)
	if !failed || d.role != inParent || d.ctx.Err() != nil {
		return n, err
	}
	d.repository.resolver.parentFailed(d.ctx, err)
	d.repository.resolver.parentDown.Store(true)
	return n, fmt.Errorf("%w: %w", errParentBrokeOff, err)
}
