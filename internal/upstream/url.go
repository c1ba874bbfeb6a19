package upstream

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"

	"github.com/kreg-dev/kreg/internal/image/imageref"
)

// DefaultURL is where the registry in an image's name is served.
func DefaultURL(host string) string {
	if host == "docker.io" || host == "index.docker.io" {
		return "https://registry-1.docker.io"
	}
	return defaultScheme(host) + "://" + host
}

// ParseURL reads the address of a registry: [SCHEME://]HOST[:PORT][/PREFIX].
// The scheme defaults to https, or to http on loopback. The result's Path is
// the prefix of every repository, with no slash at either end; a leading /v2,
// as containerd's configuration spells it, is dropped.
func ParseURL(s string) (*url.URL, error) {
	// These two do not quote s, which may hold a secret.
	if strings.Contains(s, "@") {
		return nil, errors.New("a registry's URL cannot hold a login; use docker login for its host")
	}
	if strings.ContainsAny(s, "?#") {
		return nil, errors.New("a registry's URL cannot hold a query or a fragment")
	}
	full := s
	if !strings.Contains(s, "://") {
		host, _, _ := strings.Cut(s, "/")
		full = defaultScheme(host) + "://" + s
	}
	u, err := url.Parse(full)
	if err != nil || u.Hostname() == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return nil, fmt.Errorf("%q is not a registry's URL; write it like https://mirror.example.com/prefix", s)
	}
	prefix := strings.TrimPrefix(u.Path+"/", "/v2/")
	prefix = strings.Trim(prefix, "/")
	if prefix != "" && !repositoryPattern.MatchString(prefix) {
		const rule = "the path must be a repository prefix of lower-case letters, digits and separators"
		return nil, fmt.Errorf("%q: %s", s, rule)
	}
	return &url.URL{Scheme: u.Scheme, Host: strings.ToLower(u.Host), Path: prefix}, nil
}

func defaultScheme(host string) string {
	if imageref.IsLoopback(host) {
		return "http"
	}
	return "https"
}

// sameOrigin reports whether two URLs agree in scheme, host and port.
func sameOrigin(a, b *url.URL) bool {
	return origin(a) == origin(b)
}

func origin(u *url.URL) string {
	return u.Scheme + "://" + net.JoinHostPort(strings.ToLower(u.Hostname()), port(u))
}

func port(u *url.URL) string {
	switch {
	case u.Port() != "":
		return u.Port()
	case u.Scheme == "https":
		return "443"
	}
	return "80"
}

// redact drops the parts of a URL that hold logins and signatures.
func redact(u *url.URL) string {
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String()
}
