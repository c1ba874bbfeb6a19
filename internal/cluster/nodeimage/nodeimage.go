// Package nodeimage gets kind's node image into the engine through kreg. The
// engine pulls that image itself, so the nodes' mirrors do not cover it.
package nodeimage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/sirupsen/logrus"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/hermetic/pull"
	"github.com/kreg-dev/kreg/internal/host/engine"
	"github.com/kreg-dev/kreg/internal/image"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/project"
)

// Engine is the part of a container engine that holds images.
type Engine interface {
	// RepoDigests returns the NAME@DIGEST forms of an image that was pulled.
	RepoDigests(ctx context.Context, name string) (digests []string, found bool, err error)
	LoadImage(ctx context.Context, tag string, img v1.Image) error
}

// Provider supplies the node images of one cluster.
type Provider struct {
	Engine Engine
	// Puller has the engine's platform, and no Upstreams while kreg is offline.
	Puller  *pull.Puller
	Cluster string
	Log     logrus.FieldLogger
}

// New returns the provider for a cluster of a project on an engine.
func New(ctx context.Context, c *client.Client, e *engine.Engine, p *project.Project, cluster string, log logrus.FieldLogger) (Provider, error) {
	puller, err := pull.New(ctx, c, p, log)
	if err != nil {
		return Provider{}, err
	}
	puller.Platforms = pull.Platforms{e.Platform}
	if puller.Settings.Offline {
		puller.Upstreams = nil
	}
	return Provider{Engine: e, Puller: puller, Cluster: cluster, Log: log}, nil
}

// Ensure returns the name under which the engine has an image, which it loads
// from kreg if need be. It records the image as pulled by the cluster, for kreg
// lock, unless it was made on this machine.
func (p Provider) Ensure(ctx context.Context, img string) (string, error) {
	c := p.Puller.Kreg
	ref, err := c.Home().Parse(img)
	if err != nil {
		return img, nil // An image ID, or else a fault that kind explains.
	}
	if ref.Digest != "" {
		ref.Tag = ""
	}
	local, record, err := p.provide(ctx, img, ref)
	switch {
	case errors.Is(err, pull.ErrOffline):
		record = api.Pull{Digest: ref.Digest, Source: api.Refused, Reason: "the node image is not stored"}
		err = fmt.Errorf("it is not stored, and kreg is offline; run `kreg pull %s` and `kreg lock`, or bring it with `kreg import`", img)
	case err != nil:
		record = api.Pull{}
	}
	if record.Source != "" {
		record.Name, record.Cluster = ref.WithDigest("").String(), p.Cluster
		err = errors.Join(err, c.AddPulls(ctx, []api.Pull{record}))
	}
	if err != nil {
		return "", fmt.Errorf("the node image %s: %w", img, err)
	}
	return local, nil
}

func (p Provider) provide(ctx context.Context, img string, ref imageref.Ref) (string, api.Pull, error) {
	pin, pinned := p.Puller.Lock.Lookup(ref)
	digests, found, err := p.Engine.RepoDigests(ctx, img)
	if err != nil {
		return "", api.Pull{}, err
	}
	have := digestIn(digests, ref, pin)
	record := api.Pull{Digest: cmp.Or(ref.Digest, pin, have), Source: api.FromCache}
	if pinned {
		record.Source = api.FromPin
	}
	switch {
	case found && record.Digest == "":
		return img, api.Pull{}, nil
	case found && (ref.Digest != "" || have == record.Digest):
		return img, record, nil
	}
	own, err := p.pushed(ctx, ref)
	if err != nil {
		return "", record, err
	}
	if own.Source != "" {
		if record = own; pin != own.Digest {
			record.HiddenPin = pin
		}
	}
	if record.Digest != "" {
		if _, found, err := p.Engine.RepoDigests(ctx, p.localName(ref, record.Digest)); found || err != nil {
			return p.localName(ref, record.Digest), record, err
		}
	}
	if own.Source == "" {
		result, err := p.Puller.One(ctx, ref)
		if err != nil {
			return "", record, err
		}
		if record = result.Record(); result.Bytes > 0 {
			record.Source = api.FromNetwork
		}
	}
	local := p.localName(ref, record.Digest)
	return local, record, p.load(ctx, ref.WithDigest(record.Digest), local)
}

// digestIn picks ref's digest from an image's, and prefers the pin.
func digestIn(repoDigests []string, ref imageref.Ref, pin string) (digest string) {
	for _, name := range repoDigests {
		if have, err := (imageref.Home{}).ParseUntagged(name); err == nil && have.Repository == ref.Repository && (digest == "" || have.Digest == pin) {
			digest = have.Digest
		}
	}
	return digest
}

// pushed describes ref if it is kreg's own or a stand-in, and otherwise returns nothing.
func (p Provider) pushed(ctx context.Context, ref imageref.Ref) (api.Pull, error) {
	c, source := p.Puller.Kreg, api.FromPush
	if _, _, ok := ref.Upstream(); ok {
		status, err := c.Status(ctx)
		if err != nil || !slices.Contains(status.StandIns, ref.String()) {
			return api.Pull{}, err
		}
		source = api.FromStandIn
	}
	m, err := image.Peek(ctx, image.Stored(c, ref.Repository), ref.Identifier())
	if err != nil {
		return api.Pull{}, err
	}
	return api.Pull{Digest: m.Digest.String(), Source: source}, nil
}

// localName puts the digest in a tag, because an image that is loaded cannot be
// named by digest, and because its own tag is the user's to move.
func (p Provider) localName(ref imageref.Ref, digest string) string {
	return p.Puller.Kreg.Home().Format(imageref.Ref{Repository: ref.Repository, Tag: localTag(digest)})
}

func localTag(digest string) string {
	_, hex, _ := strings.Cut(digest, ":")
	return fmt.Sprintf("kreg-%.32s", hex)
}

func (p Provider) load(ctx context.Context, ref imageref.Ref, local string) error {
	if _, found, err := p.Engine.RepoDigests(ctx, local); found || err != nil {
		return err
	}
	c := p.Puller.Kreg
	img, err := remote.Image(c.Reference(ref), append(c.Options(ctx, client.StoredOnly), remote.WithPlatform(p.Puller.Platforms[0]))...)
	if err != nil {
		return err
	}
	p.Log.Infof("Loading the node image into the engine as %s", local)
	return p.Engine.LoadImage(ctx, local, img)
}
