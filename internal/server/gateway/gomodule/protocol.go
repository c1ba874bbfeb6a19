// Package gomodule answers for Go's module proxy and checksum database in the
// gateway. go.sum pins modules already, so they are cached and never locked.
package gomodule

import (
	"net/http"
	"regexp"
	"strings"

	"golang.org/x/mod/module"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/server/gateway"
)

// The paths of the two protocols, as "go help goproxy" and the database's design give them.
var (
	versionPath = regexp.MustCompile(`./@v/([^/]+)\.(info|mod|zip)$`)
	queryPath   = regexp.MustCompile(`./(@v/list|@latest)$|/sumdb/[^/]+/(supported|latest)$`)
	recordPath  = regexp.MustCompile(`(^|/sumdb/[^/]+)/(lookup/.+@v[^/]+|tile/\d+/(\d+|data)/[x\d/]+(\.p/\d+)?)$`)
)

// Protocol is a [gateway.Protocol].
type Protocol struct{}

// classify reports whether a request is the go command's, and whether its answer never changes.
func classify(r *gateway.Request) (isModule, immutable bool) {
	if match := versionPath.FindStringSubmatch(r.URL.Path); match != nil {
		// A branch or a partial version is a query.
		version, _ := module.UnescapeVersion(match[1])
		return true, version != "" && version == module.CanonicalVersion(version)
	}
	// Map servers have such paths too.
	if recordPath.MatchString(r.URL.Path) && strings.HasPrefix(r.UserAgent(), "Go") {
		return true, true
	}
	return queryPath.MatchString(r.URL.Path), false
}

// Serve answers a request of the go command.
func (Protocol) Serve(w http.ResponseWriter, r *gateway.Request) error {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		return gateway.ErrNotMine
	}
	isModule, immutable := classify(r)
	if !isModule {
		return gateway.ErrNotMine
	}
	item := r.Item(api.KindModule)
	item.Accept = ""
	if r.Offline() && serveStoredTile(w, r, item) {
		return nil
	}
	return r.ServeFile(w, gateway.Want{Item: item, Immutable: immutable})
}
