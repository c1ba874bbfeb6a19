package gitremote

import (
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/server/gateway"
	"github.com/kreg-dev/kreg/internal/upstream"
	"github.com/kreg-dev/kreg/internal/upstream/fetch"
)

// probeKey finds in a run's memo the repository that a request, by its item's key, may be a probe of.
type probeKey string

// serveProbe deals with kustomize, which asks for a remote base as a file before it turns to git.
// Hosts answer that with anything from a 403 to a web page that differs each time, none of which
// is needed. So the probe of a known repository is a 404, and any other is forgotten once git follows.
func serveProbe(r *gateway.Request) error {
	isPlainGo := strings.HasPrefix(r.UserAgent(), "Go-http-client/") && r.Header.Get("Accept") == ""
	if !isPlainGo || r.Method != http.MethodGet {
		return gateway.ErrNotMine
	}
	repository := repositoryOfBase(r.URL)
	item := r.Item(api.KindFile)
	if _, pinned := r.Pin(item.Key()); pinned || repository == "" {
		return gateway.ErrNotMine
	}
	isRef := func(ref api.Item) bool {
		return ref.Kind == api.KindGit && strings.TrimSuffix(ref.Name, ".git") == repository
	}
	if slices.ContainsFunc(r.Pins(), isRef) || slices.ContainsFunc(r.Used(api.KindGit), isRef) {
		return fmt.Errorf("%s is in a git repository, so as a file it is %w", item.Name, upstream.ErrNotFound)
	}
	r.Memo().Store(probeKey(item.Key()), repository)
	return gateway.ErrNotMine
}

// forgetProbes takes the run's probes of a repository out of the record.
func forgetProbes(r *gateway.Request, address string) {
	for key, repository := range r.Memo().Range {
		if probe, ok := key.(probeKey); ok && repository == strings.TrimSuffix(address, ".git") {
			r.Forget(string(probe))
			r.Memo().Delete(key)
		}
	}
}

// repositoryOfBase returns the repository that kustomize would fetch for an address, without ".git".
// It returns "" unless the address is marked as a base, or is only that of a repository.
func repositoryOfBase(u *url.URL) string {
	if slices.Contains([]string{".yaml", ".yml", ".json"}, path.Ext(u.Path)) {
		return ""
	}
	origin := u.Scheme + "://" + fetch.Host(u)
	whole := u.EscapedPath() + "/"
	if project, rest, found := strings.Cut(whole, "/_git/"); found { // Azure DevOps
		name, _, _ := strings.Cut(rest, "/")
		return origin + project + "/_git/" + name
	}
	for _, mark := range []string{".git/", "//"} {
		if repository, _, found := strings.Cut(whole, mark); found {
			return origin + repository
		}
	}
	parts := strings.Split(strings.Trim(whole, "/"), "/")
	hasRef := u.Query().Has("ref") || u.Query().Has("version")
	if len(parts) == 2 || (len(parts) > 2 && hasRef) {
		return origin + "/" + parts[0] + "/" + parts[1]
	}
	return ""
}
