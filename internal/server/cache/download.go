package cache

import (
	"context"
	"errors"
	"io"
	"sync"

	"github.com/opencontainers/go-digest"

	"github.com/kreg-dev/kreg/internal/server/store"
	"github.com/kreg-dev/kreg/internal/upstream"
)

// downloadKey keeps one project's mirror, login or failure from answering for another's.
type downloadKey struct {
	network string
	digest  digest.Digest
}

// download is one blob on its way into the store. It outlives the clients that read along.
type download struct {
	ref    store.Ref
	writer *store.Writer

	mu sync.Mutex
	// changed is closed, and replaced, whenever the fields below change.
	changed chan struct{}
	state   progress
}

type progress struct {
	// size is what the upstream announced, or -1. It is known once a byte is written.
	size    int64
	written int64
	done    bool
	err     error
}

func (d *download) update(change func(*progress)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	change(&d.state)
	close(d.changed)
	d.changed = make(chan struct{})
}

// await returns the progress once it is enough, or the download has ended.
func (d *download) await(ctx context.Context, enough func(progress) bool) (progress, error) {
	for {
		d.mu.Lock()
		state, changed := d.state, d.changed
		d.mu.Unlock()
		if state.done || enough(state) {
			return state, state.err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return state, ctx.Err()
		}
	}
}

// join returns the download of ref's digest, starting it if there is none, or nil if the blob is stored by now.
func (c *Cache) join(n *Network, ref store.Ref) *download {
	key := downloadKey{network: n.id, digest: ref.Digest}
	c.mu.Lock()
	d, running := c.downloads[key]
	if !running {
		if _, err := c.store.Blob(ref); err != nil {
			d = &download{ref: ref, writer: c.store.NewWriter(ref.Digest.Algorithm()), changed: make(chan struct{})}
			c.downloads[key] = d
		}
	}
	c.mu.Unlock()
	if d == nil || running {
		return d
	}
	c.spawn(func() {
		defer d.writer.Close()
		err := c.run(n, d)
		if err != nil && n.ctx.Err() == nil {
			c.log.Warnf("blob %s was not stored: %v", ref, err)
		}
		c.settleMoves(n, ref.Repo, isOutage(err))
		c.mu.Lock()
		delete(c.downloads, key)
		c.mu.Unlock()
		d.update(func(p *progress) { p.done, p.err = true, err })
	})
	return d
}

func (c *Cache) run(n *Network, d *download) error {
	ctx, cancel := context.WithCancel(n.ctx)
	defer cancel()
	var blob *upstream.Blob
	fromParent, err := n.ask(ctx, d.ref.Repo, func(ctx context.Context, from *upstream.Repository) (err error) {
		blob, err = from.Blob(ctx, d.ref.Digest)
		return err
	})
	if err != nil {
		return err
	}
	if err := c.store.CheckRoom(blob.Size); err != nil {
		return errors.Join(err, blob.Close())
	}
	d.update(func(p *progress) { p.size = blob.Size })

	if !fromParent { // whose wrong blob must show while the upstream can still take over
		blob.LeaveUnchecked() // the store checks it, on another core
	}
	err = d.receive(blob)
	if _, remote := errors.AsType[UpstreamError](err); remote && fromParent {
		n.parentFailed(d.ref.String(), err)
		if blob, err = n.origin(d.ref.Repo).Blob(ctx, d.ref.Digest); err != nil {
			return UpstreamError{err}
		}
		err = d.receive(blob)
	}
	if err != nil {
		return err
	}
	err = d.writer.Commit(d.ref, store.Cached)
	if errors.Is(err, store.ErrDigestMismatch) {
		return UpstreamError{err}
	}
	return err
}

// receive appends the part of blob that is not written yet.
func (d *download) receive(blob *upstream.Blob) error {
	defer blob.Close()
	source := blameUpstream{blob}
	if _, err := io.CopyN(io.Discard, source, d.writer.Size()); err != nil {
		return UpstreamError{err}
	}
	return d.writer.Append(source, func(size int64) {
		d.update(func(p *progress) { p.written = size })
	})
}

// blameUpstream tells the errors of a download from those of the disk.
type blameUpstream struct{ io.Reader }

func (r blameUpstream) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = UpstreamError{err}
	}
	return n, err
}
