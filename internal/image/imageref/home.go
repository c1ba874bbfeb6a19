package imageref

import (
	_ "crypto/sha256" // digests are valid only when their algorithm is linked
	_ "crypto/sha512"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/distribution/reference"
)

// DefaultPort is where kreg listens unless told otherwise.
const DefaultPort = 5001

// Home says which host names mean kreg itself. The zero value has none, which
// suits names that must all be an upstream's, as in kreg.lock.
type Home struct {
	// Port is kreg's port on the host.
	Port int
	// Alias is one more HOST:PORT for kreg, such as a CI service's.
	Alias string
}

// Host returns the host in the names of kreg's own images.
func (h Home) Host() string {
	return "localhost:" + strconv.Itoa(h.Port)
}

// ContainerName returns the name of kreg's container, which is also its name
// on the kind network.
func (h Home) ContainerName() string {
	if h.Port == DefaultPort {
		return "kreg"
	}
	return "kreg-" + strconv.Itoa(h.Port)
}

// Owns reports whether host, as in an image name, is kreg.
func (h Home) Owns(host string) bool {
	if h.Alias != "" && strings.EqualFold(host, h.Alias) {
		return true
	}
	name, port, err := net.SplitHostPort(strings.ToLower(host))
	if err != nil || port != strconv.Itoa(h.Port) {
		return false
	}
	return name == "localhost" || name == "127.0.0.1" || name == "::1" || name == h.ContainerName()
}

// Parse reads name as Docker does: "manager" is
// docker.io/library/manager:latest.
func (h Home) Parse(name string) (Ref, error) {
	ref, err := h.ParseUntagged(name)
	if err == nil && ref.Identifier() == "" {
		ref.Tag = "latest"
	}
	return ref, err
}

// ParseUntagged is like Parse, but supplies no tag.
func (h Home) ParseUntagged(name string) (Ref, error) {
	named, err := reference.ParseNormalizedNamed(name)
	if err != nil {
		return Ref{}, fmt.Errorf("%q is not an image name (%w): write it as [HOST/]PATH[:TAG][@DIGEST]", name, err)
	}
	var ref Ref
	host, path := reference.Domain(named), reference.Path(named)
	switch {
	case h.Owns(host):
		ref.Repository = Canonical(path)
	case strings.HasPrefix(host, "["):
		return Ref{}, fmt.Errorf("%q names its registry by an IPv6 address, which kreg cannot store: "+
			"use a host name", name)
	default:
		ref.Repository = Repository(host, path)
		if _, _, ok := ref.Upstream(); !ok {
			return Ref{}, fmt.Errorf("%q is not an image name: its path must be lower case", name)
		}
	}
	if tagged, ok := named.(reference.Tagged); ok {
		ref.Tag = tagged.Tag()
	}
	if digested, ok := named.(reference.Digested); ok {
		ref.Digest = digested.Digest().String()
	}
	return ref, nil
}

// Format returns the name by which a pod asks for ref.
func (h Home) Format(ref Ref) string {
	if _, _, ok := ref.Upstream(); ok {
		return ref.String()
	}
	return h.Host() + "/" + ref.String()
}

// Served returns the tags that an image stored as name is served under: name as
// a pod reads it, and for a name with no host also that name in kreg itself.
func (h Home) Served(name string) ([]Ref, error) {
	ref, err := h.Parse(name)
	if err != nil {
		return nil, err
	}
	if ref.Digest != "" {
		return nil, fmt.Errorf("%q has a digest, which an image cannot be given: use a tag", name)
	}
	if HasHost(name) {
		return []Ref{ref}, nil
	}
	own, err := h.Parse(h.Host() + "/" + name)
	return []Ref{ref, own}, err
}
