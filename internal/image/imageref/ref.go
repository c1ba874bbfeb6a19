// Package imageref owns the mapping between image names, as Docker and a pod
// read them, and repositories in kreg.
//
// The name localhost:5001/app is the repository "app". Any other name keeps
// its host as the first path element: quay.io/org/app is the repository
// "quay.io/org/app", and host:5000/app is "host__5000/app".
package imageref

import (
	"strings"
)

// DockerHub is the host of a name that has none.
const DockerHub = "docker.io"

// portSeparator takes the place of the colon, which a repository cannot hold.
const portSeparator = "__"

// Ref is an image in kreg. When it has both a tag and a digest, the digest
// decides.
type Ref struct {
	Repository string
	Tag        string
	Digest     string
}

// Identifier returns the digest, or the tag when there is none.
func (r Ref) Identifier() string {
	if r.Digest != "" {
		return r.Digest
	}
	return r.Tag
}

// WithDigest returns r with its digest replaced.
func (r Ref) WithDigest(digest string) Ref {
	r.Digest = digest
	return r
}

// Upstream returns the registry that r is named after and its path there. It
// reports false for a repository of kreg's own.
func (r Ref) Upstream() (host, path string, ok bool) {
	return SplitRepository(r.Repository)
}

// String returns the name with no mention of where kreg listens:
// "quay.io/org/app:1" for an upstream's image, and "app:1" for kreg's own. Use
// [Home.Format] for a name that a pod can use.
func (r Ref) String() string {
	name := r.Repository
	if host, path, ok := r.Upstream(); ok {
		name = host + "/" + path
	}
	if r.Tag != "" {
		name += ":" + r.Tag
	}
	if r.Digest != "" {
		name += "@" + r.Digest
	}
	return name
}

// Repository returns the repository in kreg that holds path of the upstream
// host.
func Repository(host, path string) string {
	host = CanonicalHost(host)
	if host == DockerHub && !strings.Contains(path, "/") {
		path = "library/" + path
	}
	return strings.Replace(host, ":", portSeparator, 1) + "/" + path
}

// CanonicalHost returns a registry's host as images' names have it.
func CanonicalHost(host string) string {
	host = strings.ToLower(host)
	if host == "index.docker.io" || host == "registry-1.docker.io" {
		return DockerHub
	}
	return host
}

// SplitRepository is the inverse of [Repository]. It reports false when the
// first element of repository is not a host by Docker's rule: one that has a
// dot or a port, or is "localhost".
func SplitRepository(repository string) (host, path string, ok bool) {
	first, path, found := strings.Cut(repository, "/")
	if !found {
		return "", "", false
	}
	if name, port, found := strings.Cut(first, portSeparator); found && isDigits(port) {
		return name + ":" + port, path, true
	}
	if first == "localhost" || strings.Contains(first, ".") {
		return first, path, true
	}
	return "", "", false
}

// IsUpstream reports whether a repository is named after another registry.
func IsUpstream(repository string) bool {
	_, _, ok := SplitRepository(repository)
	return ok
}

// Canonical returns the one spelling of a repository, so that "docker.io/nginx"
// and "docker.io/library/nginx" share their images.
func Canonical(repository string) string {
	if host, path, ok := SplitRepository(repository); ok {
		return Repository(host, path)
	}
	return repository
}

func isDigits(s string) bool {
	return s != "" && strings.Trim(s, "0123456789") == ""
}

// FromString is the inverse of [Ref.String], for names that the daemon lists.
func FromString(name string) (Ref, error) {
	home := Home{Port: DefaultPort}
	if HasHost(name) {
		return Home{}.ParseUntagged(name)
	}
	return home.ParseUntagged(home.Host() + "/" + name)
}
