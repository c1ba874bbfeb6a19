package gateway

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/opencontainers/go-digest"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/artifact"
	"github.com/kreg-dev/kreg/internal/server/files"
	"github.com/kreg-dev/kreg/internal/upstream/fetch"
)

const (
	// maxErrorBody bounds what is passed on of an answer that is not a file.
	maxErrorBody = 64 << 10
	// maxSecondFetch bounds the files that are fetched twice to learn whether they differ each time.
	maxSecondFetch = 1 << 20
)

// downloadKey keeps one project's mirror, or one client's login, from answering for another's.
type downloadKey struct {
	project, key, digest string
	url, authorization   string
	private, unguarded   bool
}

// download is one file on its way into the store. It lasts while any client waits for it.
type download struct {
	key    downloadKey
	writer *files.Writer
	cancel context.CancelFunc
	// clients is guarded by the gateway's lock.
	clients int

	mu sync.Mutex
	// changed is closed, and replaced, whenever state changes.
	changed chan struct{}
	state   progress
}

type progress struct {
	// entry is what the answer's header says and, once done, all that was stored.
	entry artifact.Entry
	// size is what the host announced, or -1.
	size    int64
	written int64
	// unstable says that a second fetch gave other bytes.
	unstable bool
	done     bool
	err      error
}

// unreachableError is a request that got no answer.
type unreachableError struct{ error }

func (e unreachableError) Unwrap() error { return e.error }

func (d *download) update(change func(*progress)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	change(&d.state)
	close(d.changed)
	d.changed = make(chan struct{})
}

// await returns the progress once it is enough, the download has ended or ctx has.
func (d *download) await(ctx context.Context, enough func(progress) bool) (progress, error) {
	for {
		d.mu.Lock()
		state := d.state
		changed := d.changed
		d.mu.Unlock()
		if state.done || enough(state) {
			return state, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return state, ctx.Err()
		}
	}
}

// join returns the download of the file, starting it if there is none.
func (l *lookup) join() (*download, error) {
	request := l.upstreamRequest()
	key := downloadKey{
		project:       l.project.Dir,
		key:           l.want.Key,
		digest:        l.want.Item.Digest,
		url:           request.URL,
		authorization: request.Header.Get("Authorization"),
		private:       l.private,
		unguarded:     l.run.allowPrivate,
	}
	g := l.gateway
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.open.Err() != nil {
		return nil, errStopping
	}
	if running := g.downloads[key]; running != nil {
		running.clients++
		return running, nil
	}

	ctx, cancel := l.project.Network.WhileOnline(g.open)
	d := &download{key: key, writer: g.files.NewWriter(), cancel: cancel, clients: 1, changed: make(chan struct{})}
	g.downloads[key] = d
	g.work.Go(func() {
		defer d.writer.Close()
		err := l.transfer(ctx, d, request)
		g.mu.Lock()
		g.forget(d)
		g.mu.Unlock()
		d.update(func(p *progress) {
			p.done = true
			p.err = err
		})
	})
	return d, nil
}

// leave ends a download that no other client waits for.
func (g *Gateway) leave(d *download) {
	g.mu.Lock()
	defer g.mu.Unlock()
	d.clients--
	if d.clients == 0 {
		g.forget(d)
		d.cancel()
	}
}

// forget needs g.mu.
func (g *Gateway) forget(d *download) {
	if g.downloads[d.key] == d {
		delete(g.downloads, d.key)
	}
}

func (l *lookup) upstreamRequest() fetch.Request {
	if l.want.Request != nil {
		return *l.want.Request
	}
	if l.want.Item.Name == l.name {
		return fetch.Request{URL: l.URL.String(), Header: l.Forwarded()}
	}
	return fetch.RequestFor(l.want.Item, fetch.HeaderFor(l.name, l.want.Item.Name, l.Forwarded()))
}

// transfer asks the real host, and stores its answer.
func (l *lookup) transfer(ctx context.Context, d *download, request fetch.Request) error {
	conditional := request
	if l.last.Private == l.private {
		conditional.ETag = l.last.ETag
		conditional.ETagFrom = l.last.From
	}
	resp, err := l.client().Lasting(ctx, l.want.Item, conditional)
	if err != nil {
		return unreachableError{err}
	}
	defer resp.Body.Close()

	entry := artifact.Entry{Item: resp.Describe(l.want.Item), ETag: resp.Header.Get("Etag")}
	isMissing := resp.StatusCode == http.StatusNotFound || resp.StatusCode == http.StatusGone
	switch {
	case resp.StatusCode == http.StatusNotModified && conditional.ETag != "":
		d.update(func(p *progress) { p.entry = l.last })
		return nil
	case isMissing && l.want.Item.Digest == "":
		return l.keepMissing(ctx, d, entry.Private)
	case isMissing && l.pinned:
		return fmt.Errorf("%s is gone from its host, but kreg.lock pins it; "+
			"bring it back with `kreg import` or from a parent:, or move on with `kreg lock --update`", entry.Name)
	case resp.StatusCode != http.StatusOK:
		body, _ := io.ReadAll(io.LimitReader(resp.Body, maxErrorBody)) // the status matters more
		return &StatusError{Name: entry.Name, Status: resp.StatusCode, Header: resp.Header, Body: body}
	}

	entry, err = l.receive(ctx, d, resp, entry)
	if err != nil {
		return err
	}
	unstable := l.mayDiffer(entry, resp) && l.differsAgain(ctx, entry, request)
	d.update(func(p *progress) {
		p.entry = entry
		p.unstable = unstable
	})
	return nil
}

func (l *lookup) keepMissing(ctx context.Context, d *download, private bool) (err error) {
	item := l.want.Item
	entry := artifact.Entry{Item: api.Item{Kind: api.KindMissing, Name: item.Name, Accept: item.Accept, Private: private}}
	if !l.isExpectedMissing() { // or every name that a suite makes up would stay in the store
		entry, err = d.writer.Commit(ctx, l.place(), entry)
	}
	d.update(func(p *progress) { p.entry = entry })
	return err
}

// receive stores a body, unless it is cut off or not the one that is wanted.
func (l *lookup) receive(
	ctx context.Context, d *download, resp *fetch.Response, entry artifact.Entry,
) (artifact.Entry, error) {
	if l.pinned {
		entry.Item = l.want.Item
	}
	entry.Digest = l.want.Item.Digest
	d.update(func(p *progress) {
		p.entry = entry
		p.size = resp.ContentLength
	})
	err := d.writer.Receive(resp.Body, resp.ContentLength, func(size int64) {
		d.update(func(p *progress) { p.written = size })
	})
	if err != nil {
		return entry, fmt.Errorf("%s was not received whole: %w", entry.Name, err)
	}
	entry, err = d.writer.Commit(ctx, l.place(), entry)
	if mismatch, ok := errors.AsType[*fetch.MismatchError](err); ok && !l.pinned {
		return entry, fmt.Errorf("%s should be %s, but the server sends %s", entry.Name, mismatch.Pin.Digest, mismatch.Got)
	}
	return entry, err
}

// place gives a pin's bytes no key, since they may be older than what the address has now.
func (l *lookup) place() files.Place {
	place := files.Place{Project: l.project}
	if !l.pinned {
		place.Key = l.want.Key
	}
	if !l.want.Immutable {
		place.Host = l.host
	}
	return place
}

// mayDiffer reports whether a file is suspected of having other bytes at every fetch.
func (l *lookup) mayDiffer(entry artifact.Entry, resp *fetch.Response) bool {
	if entry.Kind != api.KindFile || l.want.Item.Digest != "" || l.want.Unrecorded || entry.Size > maxSecondFetch {
		return false
	}
	hasChanged := l.last.Kind == api.KindFile && l.last.Digest != entry.Digest && l.last.From == entry.From
	return hasChanged || strings.Contains(resp.Header.Get("Cache-Control"), "no-store")
}

func (l *lookup) differsAgain(ctx context.Context, entry artifact.Entry, request fetch.Request) bool {
	resp, err := l.client().Do(ctx, request)
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	again, err := digest.FromReader(io.LimitReader(resp.Body, maxSecondFetch+1))
	return err == nil && resp.StatusCode == http.StatusOK && again.String() != entry.Digest
}
