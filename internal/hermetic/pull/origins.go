package pull

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/kreg-dev/kreg/internal/image"
	"github.com/kreg-dev/kreg/internal/image/imageref"
)

type role int

const (
	inStore role = iota
	inParent
	inUpstream
	viaDaemon
)

type origin struct {
	image.Source
	role role
}

// origins is an artifact.Source that takes each part of one image from the
// first place that has it.
type origins struct {
	puller *Puller
	ref    imageref.Ref
	bytes  atomic.Int64

	mu   sync.Mutex
	list []*origin
	// cause is why a blob could not be read, and broken is where that happened
	// part way through.
	cause  error
	broken *origin
}

func (p *Puller) origins(ref imageref.Ref) *origins {
	o := &origins{puller: p, ref: ref, list: []*origin{{image.Stored(p.Kreg, ref.Repository), inStore}}}
	if alias, ok := p.Lock.Alias(ref); ok && alias.Digest == ref.Digest {
		o.ref = alias.SourceRef()
		o.list = append(o.list, &origin{image.Stored(p.Kreg, o.ref.Repository), inStore})
	}
	if parent := p.parent(ref); parent != nil {
		o.list = append(o.list, &origin{image.Upstream(parent), inParent})
	}
	if host, path, ok := o.ref.Upstream(); ok && p.Upstreams != nil {
		o.list = append(o.list,
			&origin{image.Upstream(p.Upstreams.Repository(host, path)), inUpstream},
			&origin{image.Through(p.Kreg, o.ref.Repository), viaDaemon})
	}
	return o
}

// first calls try on each origin until one succeeds. The error is the upstream's.
func (o *origins) first(ctx context.Context, try func(*origin) error) error {
	o.mu.Lock()
	list := o.list
	o.mu.Unlock()
	failure := ErrOffline
	for _, from := range list {
		if from.role == inParent && o.puller.parentDown.Load() || from.role == viaDaemon && !o.puller.daemonMayHelp(o.ref) {
			continue
		}
		err := try(from)
		switch {
		case err == nil || ctx.Err() != nil:
			return err
		case from.role == inParent:
			o.puller.parentFailed(ctx, err)
		case from.role == inUpstream:
			failure = err
		}
	}
	return failure
}

var errNoDigest = errors.New("the upstream does not have this digest")

// Manifest never matches artifact.ErrNotFound, since all that is asked of it is needed.
func (o *origins) Manifest(ctx context.Context, digest string) (raw []byte, err error) {
	err = o.first(ctx, func(from *origin) (err error) {
		raw, err = from.Manifest(ctx, digest)
		return err
	})
	if errors.Is(err, image.ErrNotFound) {
		err = fmt.Errorf("%w; if it is a pin, move it with `kreg lock --update`: %s", errNoDigest, err.Error())
	}
	return raw, err
}

func (*origins) Has(context.Context, v1.Descriptor) (bool, error) { return true, nil }

// errSource is all that an upload is told of a failed download. Told more,
// go-containerregistry would add its retries to those already made.
var errSource = errors.New("the download failed")

func (o *origins) Blob(ctx context.Context, blob v1.Descriptor) (io.ReadCloser, error) {
	var d *download
	err := o.first(ctx, func(from *origin) error {
		body, err := from.Blob(ctx, blob)
		d = &download{ReadCloser: body, origins: o, from: from}
		return err
	})
	if err != nil {
		return nil, o.fail(nil, err)
	}
	return d, nil
}

func (o *origins) fail(from *origin, err error) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.cause == nil && !errors.Is(err, context.Canceled) {
		o.cause, o.broken = err, from
	}
	return errSource
}

// transfer runs send, which reads blobs, and runs it again without the parent
// if that breaks off or sends wrong bytes.
func (o *origins) transfer(ctx context.Context, send func() error) error {
	for {
		err := send()
		o.mu.Lock()
		cause, broken := o.cause, o.broken
		o.cause, o.broken = nil, nil
		o.list = slices.DeleteFunc(slices.Clone(o.list), func(from *origin) bool { return from == broken })
		o.mu.Unlock()
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err == nil || cause == nil:
			return err
		case broken == nil || broken.role != inParent:
			return cause
		}
		o.puller.parentFailed(ctx, cause)
	}
}

type download struct {
	io.ReadCloser
	origins *origins
	from    *origin
}

func (d *download) Read(p []byte) (int, error) {
	n, err := d.ReadCloser.Read(p)
	d.origins.bytes.Add(int64(n))
	if err != nil && !errors.Is(err, io.EOF) {
		err = d.origins.fail(d.from, err)
	}
	return n, err
}
