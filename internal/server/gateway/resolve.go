package gateway

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/artifact"
	"github.com/kreg-dev/kreg/internal/upstream"
	"github.com/kreg-dev/kreg/internal/upstream/fetch"
)

// Want is a file that a request needs.
type Want struct {
	// Item is what the row will say. The project's pin of its Key holds, if that has a Digest
	// or is of something missing. Otherwise the bytes must have Item's own Digest, if it has one.
	Item api.Item
	// Key is where the file is stored. It defaults to Item.Key().
	Key string
	// Immutable says that a stored copy needs no check with the real host, and that the parent may have one.
	Immutable bool
	// Unrecorded leaves the record to the caller, whatever the outcome.
	Unrecorded bool
	// Request defaults to a GET of Item.Name, with the client's headers.
	Request *fetch.Request
}

// File is a whole body. The caller closes it.
type File struct {
	Item   api.Item
	Source api.Source
	io.ReadSeekCloser
	// check returns once the bytes are known to match their digest. It is nil if they are.
	check func() error
}

// lookup is the search for one Want: in its pin, the store, the parent and at last the real host.
type lookup struct {
	*Request
	want   Want
	pinned bool
	// host is that of the file, which need not be the request's.
	host string
	// last is what was stored under the key before, if anything.
	last artifact.Entry
	// finished says that the outcome of the download is recorded.
	finished bool
}

func (r *Request) newLookup(want Want) *lookup {
	want.Key = cmp.Or(want.Key, want.Item.Key())
	l := &lookup{Request: r, want: want, host: fetch.Host(r.URL)}
	if want.Item.Name != r.name {
		if named, err := url.Parse(want.Item.Name); err == nil {
			l.host = fetch.Host(named)
		}
	}
	pin, _ := r.Pin(want.Item.Key())
	l.pinned = pin.Digest != "" || pin.Kind == api.KindMissing
	switch {
	case !l.pinned:
	case pin.Kind == api.KindFile && want.Item.Kind != api.KindFile:
		l.want.Item = withBody(want.Item, pin)
	default:
		l.want.Item = pin
	}
	return l
}

// OpenFile returns a file once it is whole. A 404 matches [upstream.ErrNotFound],
// and any other answer of the real host is a [StatusError].
func (r *Request) OpenFile(want Want) (*File, error) {
	l := r.newLookup(want)
	file, d, err := l.find()
	if d != nil {
		defer r.gateway.leave(d)
		file, err = l.finish(l.Context(), d)
	}
	if err != nil {
		return nil, err
	}
	if file.check != nil {
		if err := file.check(); err != nil {
			_ = file.Close()
			return nil, err
		}
	}
	return file, nil
}

// find returns the file if no real host is needed, and otherwise its download, which the caller must leave.
func (l *lookup) find() (*File, *download, error) {
	if l.want.Item.Kind == api.KindMissing {
		return nil, nil, l.missing(l.want.Item, api.FromPin)
	}
	findLocal := l.findByKey
	if l.want.Item.Digest != "" {
		findLocal = l.findByDigest
	}
	file, err := findLocal()
	if !errors.Is(err, ErrNotStored) {
		return file, nil, err
	}
	switch {
	case !l.Offline():
		d, err := l.join()
		return nil, d, err
	case l.isExpectedMissing():
		return nil, nil, l.missing(l.want.Item, api.Expected)
	case l.want.Unrecorded:
		return nil, nil, l.explainRefusal(l.want.Item)
	}
	return nil, nil, l.Refuse(l.want.Item)
}

func (l *lookup) findByDigest() (*File, error) {
	source := api.FromCache
	if l.pinned {
		source = api.FromPin
	}
	file, err := l.answer(l.want.Item, source)
	if !errors.Is(err, ErrNotStored) || l.want.Item.Private {
		return file, err
	}
	item, err := l.gateway.files.BodyFromParent(l.Context(), l.project, l.want.Item)
	if err != nil {
		return nil, ErrNotStored
	}
	return l.answer(item, api.FromNetwork)
}

func (l *lookup) findByKey() (*File, error) {
	var err error
	l.last, err = l.gateway.files.Entry(l.project, l.host, l.want.Key)
	if errors.Is(err, ErrNotStored) && l.want.Immutable {
		if entry, err := l.gateway.files.EntryFromParent(l.Context(), l.project, l.want.Key); err == nil {
			return l.answerEntry(entry, api.FromNetwork)
		}
	}
	if err != nil {
		return nil, err
	}
	staysTrue := l.want.Immutable && l.last.Kind != api.KindMissing
	if !l.Offline() && !staysTrue {
		return nil, ErrNotStored
	}
	return l.answerEntry(l.last, api.FromCache)
}

func (l *lookup) answerEntry(entry artifact.Entry, source api.Source) (*File, error) {
	item := withBody(l.want.Item, entry.Item)
	if entry.Kind == api.KindMissing {
		return nil, l.missing(item, source)
	}
	return l.answer(item, source)
}

// answer opens an item's body and records it.
func (l *lookup) answer(item api.Item, source api.Source) (*File, error) {
	file, err := l.open(item, source)
	if err == nil && !l.want.Unrecorded {
		l.Record(file.Item, source)
	}
	return file, err
}

func (r *Request) open(item api.Item, source api.Source) (*File, error) {
	if item.Text != "" || (item.Size == 0 && item.Digest == digest.FromString("").String()) {
		return &File{Item: item, Source: source, ReadSeekCloser: textBody{strings.NewReader(item.Text)}}, nil
	}
	blob, err := r.gateway.files.Open(r.project, item)
	if err != nil {
		return nil, err
	}
	item.Size = blob.Size
	file := &File{Item: item, Source: source, ReadSeekCloser: blob.File}
	if !blob.IsChecked() {
		file.check = blob.Check
	}
	return file, nil
}

type textBody struct{ *strings.Reader }

func (textBody) Close() error { return nil }

// missing records a 404, and returns it.
func (l *lookup) missing(item api.Item, source api.Source) error {
	row := api.Item{Kind: api.KindMissing, Name: item.Name, Accept: item.Accept, Private: item.Private}
	if l.isExpectedMissing() {
		source = api.Expected
	} else if item.Kind == api.KindModule {
		row.Kind = api.KindModule // go asks for every prefix of an import path, which is not worth a lock
	}
	if !l.want.Unrecorded {
		l.Record(row, source)
	}
	return notFound(item.Name)
}

func (l *lookup) isExpectedMissing() bool {
	return !l.pinned && l.project.Policy.ExpectsMissing(l.want.Item.Name)
}

// finish waits for a download, and records its outcome.
func (l *lookup) finish(ctx context.Context, d *download) (*File, error) {
	state, err := d.await(ctx, func(progress) bool { return false })
	if err != nil {
		return nil, err
	}
	l.finished = true
	if state.err != nil {
		return l.fallBack(state.err)
	}
	if l.pinned {
		return l.answer(l.want.Item, api.FromNetwork)
	}
	if state.entry.Kind == api.KindFile && !l.want.Unrecorded {
		hasChanged := l.run.hasChanged(state.entry.Item)
		if hasChanged || state.unstable {
			l.recordLive(api.Item{Kind: api.KindLive, Name: l.want.Item.Name}, "it differs from one fetch to the next")
		}
	}
	return l.answerEntry(state.entry, api.FromNetwork)
}

// fallBack serves the stored copy if the real host is down, and otherwise records the failure.
func (l *lookup) fallBack(err error) (*File, error) {
	if l.last.Digest != "" && isOutage(err) {
		l.gateway.log.Warnf("serving the stored copy of %s: %v", l.want.Item.Name, err)
		if file, storedErr := l.answerEntry(l.last, api.FromCache); !errors.Is(storedErr, ErrNotStored) {
			return file, storedErr
		}
	}
	return nil, l.fail(err)
}

func (l *lookup) fail(err error) error {
	status := 0
	if answer, ok := errors.AsType[*StatusError](err); ok {
		status = answer.Status
	}
	switch {
	case l.want.Unrecorded:
	case status == http.StatusUnauthorized && !l.private: // many clients log in only when they are asked to
	case status != 0 && status < http.StatusBadRequest:
		l.recordLive(api.Item{Kind: api.KindLive, Name: l.want.Item.Name}, "it answers "+http.StatusText(status))
	case l.isExpectedMissing():
		_ = l.missing(l.want.Item, api.Expected) // the client gets the real error
	default:
		l.recordMiss(l.want.Item, api.Failed, err)
	}
	return err
}

// isOutage tells a host that is down from one that must not be trusted, or has given its answer.
func isOutage(err error) bool {
	if answer, ok := errors.AsType[*StatusError](err); ok {
		return answer.Status >= http.StatusInternalServerError || answer.Status == http.StatusTooManyRequests
	}
	_, isBadCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	_, isUnreachable := errors.AsType[unreachableError](err)
	return isUnreachable && !isBadCertificate && !errors.Is(err, upstream.ErrPrivate)
}
