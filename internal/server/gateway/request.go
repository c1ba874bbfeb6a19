package gateway

import (
	"context"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/artifact"
	"github.com/kreg-dev/kreg/internal/server/projects"
	"github.com/kreg-dev/kreg/internal/upstream/fetch"
)

// Request is a run's request, with what the gateway offers for answering it.
// Its URL is absolute, and has the host's real name.
type Request struct {
	*http.Request
	gateway *Gateway
	run     *run
	project projects.Project
	// cluster is that of the pod which has sent the request, if one has.
	cluster string
	// name is the URL without its secrets.
	name string
	// port is as the client wrote it, since URL loses the usual one.
	port    string
	private bool
}

func (g *Gateway) newRequest(r *http.Request, run *run) *Request {
	port := r.URL.Port()
	if r.Method != http.MethodConnect {
		r.URL.Host = fetch.Host(r.URL)
	}
	name, hadSecret := fetch.Name(r.URL)
	r.Header.Del("Proxy-Authorization")
	return &Request{
		Request: r,
		gateway: g,
		run:     run,
		project: g.projects.OfRun(run.Run),
		name:    name,
		port:    port,
		private: hadSecret || fetch.HasCredentials(r.Header),
	}
}

// Item returns what the request asks for, as a thing of that kind.
func (r *Request) Item(kind api.Kind) api.Item {
	accept := strings.Join(r.Header["Accept"], ", ")
	if accept == "*/*" {
		accept = ""
	}
	return api.Item{Kind: kind, Name: r.name, Accept: accept, Private: r.private}
}

// Offline reports whether the run or the daemon is.
func (r *Request) Offline() bool { return r.project.Network == nil }

// Pins returns the project's pins of all that is not an image. Callers must not change them.
func (r *Request) Pins() []api.Item { return r.project.Policy.Items() }

// Pin returns the project's pin of an [api.Item.Key].
func (r *Request) Pin(key string) (api.Item, bool) { return r.project.Policy.Pin(key) }

// Memo lasts as long as the run. It is for what one request must tell the next.
func (r *Request) Memo() *sync.Map { return &r.run.memo }

// AtEnd has hook called once, before the run's record is read or else when the run ends.
// It gets a copy of r whose context is alive.
func (r *Request) AtEnd(hook func(*Request)) {
	r.run.mu.Lock()
	defer r.run.mu.Unlock()
	r.run.hooks = append(r.run.hooks, func(ctx context.Context) { hook(r.withContext(ctx)) })
}

func (r *Request) withContext(ctx context.Context) *Request {
	other := *r
	other.Request = r.WithContext(ctx)
	return &other
}

// Forwarded returns the client's headers that are fit for fetching a whole body. They include its credentials.
func (r *Request) Forwarded() http.Header {
	header := r.Header.Clone()
	for _, name := range []string{
		"Connection", "Proxy-Connection", "Keep-Alive", "Te", "Trailer", "Upgrade", "Http2-Settings",
		"Content-Length", "Expect", "Accept-Encoding", "Range",
		"If-Range", "If-Match", "If-None-Match", "If-Modified-Since", "If-Unmodified-Since",
	} {
		header.Del(name)
	}
	return header
}

// Send asks a real host, and neither records nor stores the answer. Offline, it returns ErrOffline.
func (r *Request) Send(request fetch.Request) (*fetch.Response, error) {
	if r.Offline() {
		return nil, ErrOffline
	}
	return r.client().Do(r.Context(), request)
}

// client is for when the request is not offline.
func (r *Request) client() *fetch.Client {
	client := r.project.Network.Fetcher()
	allowPrivate := r.run.allowPrivate && r.cluster == ""
	if allowPrivate || r.project.Policy.IsDirect(fetch.Host(r.URL)) {
		return client.Unguarded()
	}
	return client
}

// Stored returns what is stored under key: for the project alone, for all, or in the parent.
// The error may be ErrNotStored.
func (r *Request) Stored(key string) (*File, error) {
	entry, err := r.gateway.files.Entry(r.project, fetch.Host(r.URL), key)
	if err == nil {
		return r.open(entry.Item, api.FromCache)
	}
	if entry, err := r.gateway.files.EntryFromParent(r.Context(), r.project, key); err == nil {
		return r.open(entry.Item, api.FromNetwork)
	}
	return nil, err
}

// Store keeps a body that does not depend on which server sent it. It returns the item with its Digest and Size.
func (r *Request) Store(key string, item api.Item, body io.Reader) (api.Item, error) {
	return r.gateway.files.Put(r.Context(), r.project, key, artifact.Entry{Item: item}, body)
}

// TempFile returns a new file on the data's file system. The caller closes and removes it.
func (r *Request) TempFile() (*os.File, error) { return r.gateway.store.TempFile() }

// Used returns the items of one kind that the project has been given, oldest first.
func (r *Request) Used(kind api.Kind) []api.Item { return r.gateway.recorder.Used(r.project.Dir, kind) }

// Record counts an item for the project and the run.
func (r *Request) Record(item api.Item, source api.Source) {
	row := item.Pull(source)
	row.Bytes = item.Size
	r.addRow(row)
}

func (r *Request) addRow(row api.Pull) {
	row.Cluster = r.cluster
	r.gateway.recorder.Item(r.project.Dir, r.project.Tallies, row)
}

// Forget takes what the run has recorded for an [api.Item.Key] out of the record again.
func (r *Request) Forget(key string) {
	r.gateway.recorder.ForgetItem(r.project.Dir, r.project.Tallies, key)
}

// Refuse records an item that is not stored while offline. It returns the error for the client.
func (r *Request) Refuse(item api.Item) error {
	err := r.explainRefusal(item)
	r.recordMiss(item, api.Refused, err)
	return err
}

// Fail records an item that could not be fetched, unless the client has left. It returns err.
func (r *Request) Fail(item api.Item, err error) error {
	if r.Context().Err() == nil {
		r.recordMiss(item, api.Failed, err)
	}
	return err
}

func (r *Request) recordMiss(item api.Item, source api.Source, err error) {
	r.gateway.log.Warnf("%s %s: %v", source, item.Name, err)
	row := withBody(item, api.Item{Private: item.Private}).Pull(source)
	row.Reason = err.Error()
	r.addRow(row)
}

// withBody returns item with all that other says about its bytes.
func withBody(item, other api.Item) api.Item {
	item.Private = other.Private
	item.Digest = other.Digest
	item.Size = other.Size
	item.From = other.From
	item.ContentType = other.ContentType
	item.Encoding = other.Encoding
	item.Text = other.Text
	return item
}
