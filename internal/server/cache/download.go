package cache

import (
	"context"
	"errors"
	"io"
	"sync"

	"github.com/opencontainers/go-digest"

	"github.com/kreg-dev/kreg/internal/api/artifact"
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
	ref store.Ref
	// declaredSize is what the blob's manifest says, or -1. A longer body is cut off.
	declaredSize int64
	writer       *store.Writer

	mu sync.Mutex
	// changed is closed, and replaced, whenever state changes.
	changed chan struct{}
	state   progress
}

type progress struct {
	// size is what the manifest or else the upstream announced, or -1. It is final once a byte is written.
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

func (d *download) progress() (state progress, changed <-chan struct{}) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.state, d.changed
}

// await returns the progress once it is enough, or the download has ended.
func (d *download) await(ctx context.Context, enough func(progress) bool) (progress, error) {
	for {
		state, changed := d.progress()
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
	d, isNew := c.register(key, ref, c.store.DeclaredSize(ref))
	if isNew {
		c.spawn(func() { c.run(n, key, d) })
	}
	return d
}

func (c *Cache) register(key downloadKey, ref store.Ref, size int64) (d *download, isNew bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if running := c.downloads[key]; running != nil {
		return running, false
	}
	if c.store.HasBlob(ref) {
		return nil, false
	}
	d = &download{
		ref:          ref,
		declaredSize: size,
		writer:       c.store.NewWriter(ref.Digest.Algorithm()),
		changed:      make(chan struct{}),
		state:        progress{size: size},
	}
	c.downloads[key] = d
	return d, true
}

func (c *Cache) run(n *Network, key downloadKey, d *download) {
	defer d.writer.Close()
	err := c.transfer(n, d)
	if err != nil && n.ctx.Err() == nil {
		c.log.Warnf("blob %s was not stored: %v", d.ref, err)
	}
	c.settleMoves(n, d.ref.Repo, isOutage(err))

	c.mu.Lock()
	delete(c.downloads, key)
	c.mu.Unlock()
	d.update(func(p *progress) {
		p.done = true
		p.err = err
	})
}

// transfer copies the blob from the parent or the upstream into the store.
func (c *Cache) transfer(n *Network, d *download) error {
	ctx, cancel := context.WithCancel(n.ctx)
	defer cancel()
	var blob *upstream.Blob
	fromParent, err := n.ask(ctx, d.ref.Repo, func(ctx context.Context, from *upstream.Repository) (err error) {
		blob, err = from.SizedBlob(ctx, d.ref.Digest, d.declaredSize)
		return err
	})
	if err != nil {
		return err
	}
	defer blob.Close()
	if err := c.store.CheckRoom(blob.Size); err != nil {
		return err
	}
	d.update(func(p *progress) { p.size = blob.Size })

	if !fromParent { // whose wrong blob must show while the upstream can still take over
		blob.LeaveUnchecked() // the store checks it, on another core
	}
	err = d.receive(blob)
	if fromParent && IsUpstreamError(err) && !artifact.IsReserved(d.ref.Repo) {
		n.parentFailed(d.ref.String(), err)
		err = d.resumeFrom(ctx, n.origin(d.ref.Repo))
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

func (d *download) resumeFrom(ctx context.Context, from *upstream.Repository) error {
	blob, err := from.SizedBlob(ctx, d.ref.Digest, d.declaredSize)
	if err != nil {
		return UpstreamError{err}
	}
	defer blob.Close()
	return d.receive(blob)
}

// receive appends the part of blob that is not written yet.
func (d *download) receive(blob *upstream.Blob) error {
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
