package upstream

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	registrytransport "github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/kreg-dev/kreg/internal/image"
	"github.com/kreg-dev/kreg/internal/image/imageref"
)

// Destination is a repository of another registry that may be written.
type Destination struct {
	image.Repository
	target *Repository

	connect sync.Once
	pusher  *remote.Pusher
	name    name.Repository
	err     error
}

var _ image.Destination = (*Destination)(nil)

// Destination returns the repository that ref is named after, to publish to. It
// refuses one whose host is mapped to a mirror.
func (c *Client) Destination(ref imageref.Ref) (*Destination, error) {
	host, path, _ := ref.Upstream()
	target := c.Repository(host, path)
	if target.err != nil {
		return nil, target.err
	}
	if address := target.endpoint.base; isMirror(host, address) {
		mirror := strings.TrimSuffix(address.Host+"/"+address.Path, "/")
		return nil, fmt.Errorf("%s is read through the mirror %s, which kreg does not write to; "+
			"to publish to %[1]s itself, run `kreg up --upstream %[1]s=%[3]s`, or to write to the mirror, give --to %[2]s",
			host, mirror, DefaultURL(host))
	}
	return &Destination{Repository: target.Images(), target: target}, nil
}

// ParentDestination returns the parent cache's copy of the repository that ref is
// named after. The client must have a parent.
func (c *Client) ParentDestination(ref imageref.Ref) *Destination {
	host, path, _ := ref.Upstream()
	target := c.Parent(host, path)
	return &Destination{Repository: target.Images(), target: target}
}

// isMirror tells a copy of a registry from another way to the registry itself,
// which is its own host name, or the root of a server in a private network.
func isMirror(host string, address *url.URL) bool {
	if own, err := ParseURL(DefaultURL(host)); err == nil && own.Hostname() == address.Hostname() {
		return false
	}
	if (&url.URL{Host: host}).Hostname() == address.Hostname() {
		return false
	}
	return address.Path != "" || !isPrivateHost(address.Hostname())
}

// isPrivateHost goes by the spelling alone, so that its answer is the same on
// every machine.
func isPrivateHost(hostname string) bool {
	if imageref.IsLoopback(hostname) {
		return true
	}
	if ip, err := netip.ParseAddr(hostname); err == nil {
		return ip.IsPrivate()
	}
	return slices.Contains([]string{"", ".internal", ".local", ".test", ".kind", ".svc"}, path.Ext(hostname))
}

// String is the repository's name at the server that is written to.
func (d *Destination) String() string { return d.target.String() }

// PutBlob implements image.Destination.
func (d *Destination) PutBlob(ctx context.Context, blob image.Blob) error {
	if err := d.open(ctx); err != nil {
		return err
	}
	layer, err := blob.Layer(ctx)
	if err != nil {
		return err
	}
	err = d.pusher.Upload(ctx, d.name, layer)
	if refusal, ok := errors.AsType[*registrytransport.Error](err); ok && len(refusal.Errors) > 0 {
		if refusal.Errors[0].Code == registrytransport.DigestInvalidErrorCode {
			return blob.Corrupt()
		}
	}
	return d.explainDenial(err)
}

// PutManifest implements image.Destination.
func (d *Destination) PutManifest(ctx context.Context, reference string, m *image.Manifest) error {
	if err := d.open(ctx); err != nil {
		return err
	}
	var target name.Reference = d.name.Tag(reference)
	if image.IsDigest(reference) {
		target = d.name.Digest(reference)
	}
	err := d.explainDenial(d.pusher.Put(ctx, target, taggable{m}))
	if _, refused := errors.AsType[*registrytransport.Error](err); refused && len(m.Absent) > 0 {
		return fmt.Errorf("%w; most registries want every platform of an index, so leave out --platform", err)
	}
	return err
}

// open waits for the first write, since finding a login may run a credential helper.
func (d *Destination) open(ctx context.Context) error {
	d.connect.Do(func() {
		d.pusher, d.name, d.err = d.target.pusher(ctx)
	})
	return d.err
}

func (d *Destination) explainDenial(err error) error {
	refusal, ok := errors.AsType[*registrytransport.Error](err)
	if !ok || (refusal.StatusCode != http.StatusUnauthorized && refusal.StatusCode != http.StatusForbidden) {
		return err
	}
	return fmt.Errorf("%s refused the push (%s); run `docker login %[1]s` with an account that may write there",
		d.name.RegistryStr(), http.StatusText(refusal.StatusCode))
}

// taggable is a manifest as go-containerregistry sends it.
type taggable struct{ manifest *image.Manifest }

func (t taggable) RawManifest() ([]byte, error) { return t.manifest.Raw, nil }

func (t taggable) MediaType() (types.MediaType, error) { return t.manifest.MediaType, nil }
