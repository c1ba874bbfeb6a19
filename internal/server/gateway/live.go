package gateway

import (
	"errors"
	"net/http"
	"net/http/httputil"
	"path"
	"strings"

	"github.com/kreg-dev/kreg/internal/api"
)

// whyLive says why a request is not one for a file, or returns "".
func whyLive(r *http.Request) string {
	upgrade := r.Header.Get("Upgrade")
	switch {
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		return "it is a " + r.Method
	case strings.EqualFold(upgrade, "websocket"):
		return "it is a WebSocket"
	case upgrade != "" && upgrade != "h2c": // which a server is free to ignore
		return "it switches to another protocol"
	case r.ContentLength != 0:
		return "it is a " + r.Method + " with a body"
	case strings.Contains(r.Header.Get("Accept"), "text/event-stream"):
		return "it is a stream of events"
	case asksForToken(r):
		return "its answer is a token"
	}
	return ""
}

// asksForToken knows the token services of registries and of OAuth, whose answers must not be stored.
func asksForToken(r *http.Request) bool {
	return path.Base(r.URL.Path) == "token" || strings.Contains(r.URL.RawQuery, "scope=repository")
}

// PassOn proxies the request as it is, and reports it as live. Offline, it is refused.
// reason completes "cannot be replayed, since".
func (r *Request) PassOn(w http.ResponseWriter, reason string) error {
	// A query may hold anything, and would make a row of every call.
	name, _, _ := strings.Cut(r.name, "?")
	item := api.Item{Kind: api.KindLive, Name: name, Private: r.private}
	if r.Offline() {
		return r.refuseLive(item, reason)
	}
	r.recordLive(item, reason)
	return r.proxy(w, r.client())
}

func (r *Request) proxy(w http.ResponseWriter, via http.RoundTripper) (err error) {
	ctx, cancel := r.project.Network.WhileOnline(r.Context())
	defer cancel()
	proxy := httputil.ReverseProxy{
		Rewrite:       func(p *httputil.ProxyRequest) { p.Out.URL.RawQuery = p.In.URL.RawQuery },
		Transport:     via,
		FlushInterval: -1,
		ErrorLog:      r.gateway.inner.ErrorLog,
		ErrorHandler:  func(_ http.ResponseWriter, _ *http.Request, failure error) { err = failure },
	}
	proxy.ServeHTTP(w, r.WithContext(ctx))
	return err
}

func (r *Request) recordLive(item api.Item, reason string) {
	row := item.Pull(api.FromNetwork)
	row.Reason = reason
	r.addRow(row)
}

func (r *Request) refuseLive(item api.Item, reason string) error {
	r.recordMiss(item, api.Refused, errors.New(reason))
	return liveError{name: item.Name, reason: reason}
}
