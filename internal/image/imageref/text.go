package imageref

import (
	_ "crypto/sha256" // digests are valid only when their algorithm is linked
	_ "crypto/sha512"
	"net/netip"
	"net/url"
	"strings"
)

// HasHost reports whether name starts with a registry host, rather than
// leaving Docker Hub implied.
func HasHost(name string) bool {
	first, _, found := strings.Cut(name, "/")
	return found && (first == "localhost" || strings.ContainsAny(first, ".:"))
}

// WithoutTag returns an image's name as written, less its tag and digest.
func WithoutTag(name string) string {
	name, _, _ = strings.Cut(name, "@")
	if colon := strings.LastIndex(name, ":"); colon > strings.LastIndex(name, "/") {
		return name[:colon]
	}
	return name
}

// IsLoopback reports whether a host, with or without its port, means the machine
// or the container that uses it.
func IsLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	if err != nil {
		host = (&url.URL{Host: host}).Hostname()
		ip, _ = netip.ParseAddr(host)
	}
	host = strings.TrimSuffix(strings.ToLower(host), ".")
	return ip.Unmap().IsLoopback() || host == "localhost" || strings.HasSuffix(host, ".localhost")
}

// DigestTag returns a tag that stands for a digest, for places that keep only
// what has a tag.
func DigestTag(digest string) string {
	_, hex, _ := strings.Cut(digest, ":")
	return "kreg-" + hex[:min(len(hex), 32)]
}
