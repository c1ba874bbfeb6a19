package gateway

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/upstream/fetch"
)

// A download is held back for a moment, since one that ends by then can fail
// with a message and not only with a broken connection.
const (
	shortHold = 250 * time.Millisecond
	// longHold is for a file that may not match its pin, or whose answer is a redirect.
	longHold = 10 * time.Second
)

// lingerTime is how long a download goes on without its client, and the end of a run waits for that.
const lingerTime = 10 * time.Second

type buffer [256 << 10]byte

// redirected is a file that a client will ask for again, at its lasting address.
type redirected struct {
	item   api.Item
	source api.Source
}

// ServeFile answers with a file: from its pin, the store, the parent or the real host.
func (r *Request) ServeFile(w http.ResponseWriter, want Want) error {
	if file := r.followRedirect(want); file != nil {
		return r.send(w, file)
	}
	l := r.newLookup(r.byLastingAddress(want))
	file, d, err := l.find()
	if d != nil {
		defer l.linger(d, r.run.beginDownload())
		if state, isSlow := l.hold(d); isSlow {
			return l.stream(w, d, state)
		}
		file, err = l.finish(l.Context(), d)
	}
	if err != nil {
		return err
	}
	if r.redirectsTo(file.Item) {
		r.redirect(w, file)
		return nil
	}
	return r.send(w, file)
}

// linger finishes a download whose client has left, since one that
// reads only the start of a file, as tar or head may, still needs it offline.
func (l *lookup) linger(d *download, recorded func()) {
	defer recorded()
	defer l.gateway.leave(d)
	if l.finished || l.want.Unrecorded || l.run.ctx.Err() != nil {
		return
	}
	state, _ := d.await(l.run.ctx, func(progress) bool { return true })
	if state.written > 0 || state.done {
		ctx, cancel := context.WithTimeout(l.run.ctx, lingerTime)
		defer cancel()
		if file, err := l.finish(ctx, d); err == nil {
			_ = file.Close()
		}
	}
	if !l.finished {
		l.recordMiss(l.want.Item, api.Failed, errAbandoned)
	}
}

// redirectsTo reports whether the client should learn an item's lasting address, as
// scripts do to find the latest version. Another host might not be reached through kreg.
func (r *Request) redirectsTo(item api.Item) bool {
	if item.From == "" || item.Kind != api.KindFile || item.Name != r.name {
		return false
	}
	return !item.Private && fetch.SameServer(item.Name, item.From) && !fetch.IsRaw(item.From)
}

func (r *Request) redirect(w http.ResponseWriter, file *File) {
	defer file.Close()
	key := api.Item{Name: file.Item.From, Accept: file.Item.Accept}.Key()
	r.run.mu.Lock()
	if len(r.run.redirects) >= api.MaxItems {
		clear(r.run.redirects)
	}
	r.run.redirects[key] = redirected{item: file.Item, source: file.Source}
	r.run.mu.Unlock()
	w.Header().Set("Location", file.Item.From)
	w.WriteHeader(http.StatusFound)
}

// followRedirect returns the file that has sent the run to this address, unless the address has a pin of its own.
func (r *Request) followRedirect(want Want) *File {
	key := want.Item.Key()
	r.run.mu.Lock()
	earlier, ok := r.run.redirects[key]
	r.run.mu.Unlock()
	if _, isPinned := r.Pin(key); !ok || isPinned {
		return nil
	}
	file, _ := r.open(earlier.item, earlier.source) // if it has been pruned, it is fetched like any other
	return file
}

// byLastingAddress lets the pin of a moving address answer for its lasting one too.
func (r *Request) byLastingAddress(want Want) Want {
	if _, isPinned := r.Pin(want.Item.Key()); isPinned || want.Item.Kind != api.KindFile {
		return want
	}
	if pin, ok := r.project.Policy.PinFrom(want.Item.Key()); ok {
		want.Item = pin
	}
	return want
}

// send answers with a whole file, or with as much of it as the request asks for.
func (r *Request) send(w http.ResponseWriter, file *File) error {
	defer file.Close()
	setHeaders(w.Header(), file.Item)
	w.Header().Set("Etag", `"`+file.Item.Digest+`"`)
	http.ServeContent(&sender{ResponseWriter: w, gateway: r.gateway, check: file.check}, r.Request, "", time.Time{}, file)
	return nil
}

func setHeaders(header http.Header, item api.Item) {
	header.Set("Content-Type", cmp.Or(item.ContentType, fetch.DefaultType))
	if item.Encoding != "" {
		header.Set("Content-Encoding", item.Encoding)
	}
}

// sender copies for http.ServeContent with a large buffer. While the file is being
// hashed it holds the last byte back, so that nobody receives a whole damaged file.
type sender struct {
	http.ResponseWriter
	gateway *Gateway
	check   func() error
}

func (s *sender) ReadFrom(r io.Reader) (int64, error) {
	if s.check == nil {
		return s.gateway.copy(s.ResponseWriter, r)
	}
	var sent int64
	if part, ok := r.(*io.LimitedReader); ok {
		var err error
		sent, err = s.gateway.copy(s.ResponseWriter, io.LimitReader(part, part.N-1))
		if err != nil {
			return sent, err
		}
	}
	if s.check() != nil {
		abort()
	}
	rest, err := s.gateway.copy(s.ResponseWriter, r)
	return sent + rest, err
}

func (g *Gateway) copy(w io.Writer, r io.Reader) (int64, error) {
	buf := g.buffers.Get().(*buffer)
	defer g.buffers.Put(buf)
	// Hidden are ReadFrom and WriteTo, which would use small buffers of their own.
	return io.CopyBuffer(struct{ io.Writer }{w}, struct{ io.Reader }{r}, buf[:])
}

// abort breaks the connection, which is all that can tell a client of a failure once the status is sent.
func abort() { panic(http.ErrAbortHandler) }

// hold waits a moment for a download to end, and reports whether to pass it on as it comes instead.
func (l *lookup) hold(d *download) (state progress, isSlow bool) {
	isConditional := l.Header.Get("If-None-Match") != "" || l.Header.Get("If-Match") != ""
	if l.Method == http.MethodHead || l.Header.Get("Range") != "" || isConditional {
		return progress{}, false
	}
	state, err := d.await(l.Context(), func(p progress) bool { return p.written > 0 })
	if err != nil || state.done {
		return state, false
	}
	wait := shortHold
	if l.want.Item.Digest != "" || l.redirectsTo(state.entry.Item) {
		wait = longHold
	}
	ctx, cancel := context.WithTimeout(l.Context(), wait)
	defer cancel()
	state, err = d.await(ctx, func(progress) bool { return false })
	return state, err != nil
}

// stream passes a download on as it comes. The last byte waits until the file is verified, stored and recorded.
func (l *lookup) stream(w http.ResponseWriter, d *download, state progress) error {
	setHeaders(w.Header(), state.entry.Item)
	if state.size >= 0 {
		w.Header().Set("Content-Length", strconv.FormatInt(state.size, 10))
	}
	var sent int64
	for !state.done {
		n, err := l.gateway.copy(w, io.NewSectionReader(d.writer, sent, state.written-1-sent))
		sent += n
		if err != nil && l.Context().Err() != nil {
			abort()
		}
		if http.NewResponseController(w).Flush() != nil {
			abort()
		}
		// After a failed read, only the end of the download can say why.
		readFailed := err != nil
		state, err = d.await(l.Context(), func(p progress) bool { return !readFailed && p.written-1 > sent })
		if err != nil {
			abort()
		}
	}
	if err := l.sendRest(w, d, sent); err != nil {
		abort()
	}
	return nil
}

func (l *lookup) sendRest(w io.Writer, d *download, offset int64) error {
	file, err := l.finish(l.Context(), d)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := file.Seek(offset, io.SeekStart); err != nil {
		return err
	}
	_, err = l.gateway.copy(w, file)
	return err
}
