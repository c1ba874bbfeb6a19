package oci

import (
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/distribution/distribution/v3/registry/api/errcode"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/artifact"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/server/store"
)

type resource int

const (
	manifests resource = iota + 1
	blobs
	uploads
	referrers
	tags
)

// route is a path below /v2/, taken apart. Nothing in it is checked yet.
type route struct {
	name      string
	resource  resource
	reference string
}

// parseRoute reads from the right, since a repository may itself be called "blobs" or "tags".
func parseRoute(path string) (route, bool) {
	rest, reference := cutLast(path)
	name, word := cutLast(rest)
	found := route{name: name, reference: reference}
	switch {
	case word == "manifests":
		found.resource = manifests
	case word == "blobs" && reference == "uploads":
		found.resource = uploads
		found.reference = ""
	case word == "blobs":
		found.resource = blobs
	case word == "referrers":
		found.resource = referrers
	case word == "tags" && reference == "list":
		found.resource = tags
	case word == "uploads" && strings.HasSuffix(name, "/blobs"):
		found.resource = uploads
		found.name = strings.TrimSuffix(name, "/blobs")
	}
	return found, found.resource != 0 && found.name != ""
}

// namespace returns the parameter ns. A node's reads have no other, and are spared
// the map that would be most of their garbage.
func namespace(u *url.URL) string {
	if u.RawQuery == "" {
		return ""
	}
	if ns, ok := strings.CutPrefix(u.RawQuery, "ns="); ok && !strings.ContainsAny(ns, "&;%+") {
		return ns
	}
	return u.Query().Get("ns")
}

func cutLast(path string) (before, last string) {
	i := strings.LastIndexByte(path, '/')
	return path[:max(i, 0)], path[i+1:]
}

// repository returns where the store keeps name, which containerd qualifies
// with ns, the registry in the image's name.
func repository(r *http.Request, name, ns string) (string, error) {
	if ns == "" || isHome(r, ns) {
		return canonicalRepository(name)
	}
	return upstreamRepository(ns, name)
}

func upstreamRepository(ns, name string) (string, error) {
	repo := imageref.Repository(ns, name)
	if _, path, ok := imageref.SplitRepository(repo); !ok || strings.Contains(ns, "/") || path == "" {
		return "", codef(errcode.ErrorCodeNameInvalid, "ns=%q is not a registry host", ns)
	}
	return checkedRepository(repo)
}

func canonicalRepository(name string) (string, error) {
	// Checked before it is made canonical, which would lower its host's case.
	if _, err := checkedRepository(name); err != nil {
		return "", err
	}
	if repo := imageref.Canonical(name); repo != name {
		return checkedRepository(repo)
	}
	return name, nil
}

func checkedRepository(repo string) (string, error) {
	if err := store.CheckRepository(repo); err != nil {
		return "", errcode.ErrorCodeNameInvalid.WithMessage(err.Error())
	}
	if artifact.IsPrivate(repo) {
		return "", codef(errcode.ErrorCodeDenied, "a project reads its private files as %s", artifact.Private)
	}
	return repo, nil
}

// isHome reports whether ns means kreg itself.
func isHome(r *http.Request, ns string) bool {
	if strings.EqualFold(ns, r.Header.Get(api.HomeHeader)) {
		return true
	}
	if strings.EqualFold(ns, r.Host) && !strings.Contains(ns, ".") {
		return true
	}
	if !strings.Contains(ns, ":") {
		return false
	}
	_, port, _ := net.SplitHostPort(r.Host)
	number, _ := strconv.Atoi(port)
	return imageref.Home{Port: number}.Owns(ns)
}
