// Package nodeimage gets kind's node image into the engine through kreg. The
// engine pulls that image itself, so the nodes' mirrors do not cover it.
package nodeimage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	dockerimage "github.com/docker/docker/api/types/image"
	docker "github.com/docker/docker/client"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/resolver"
	"github.com/kreg-dev/kreg/internal/hermetic/pull"
	"github.com/kreg-dev/kreg/internal/host/engine"
	"github.com/kreg-dev/kreg/internal/image"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/upstream"
)

// Engine is the part of a container engine that holds images.
type Engine interface {
	ImageInspect(ctx context.Context, name string, opts ...docker.ImageInspectOption) (dockerimage.InspectResponse, error)
	LoadImage(ctx context.Context, tag string, image v1.Image) error
	PullImage(ctx context.Context, name string) error
	DigestsLocalImages(ctx context.Context) (bool, error)
}

// Provider supplies the node images of one cluster.
type Provider struct {
	Engine Engine
	// Puller has the engine's platform, and no Upstreams while kreg is offline.
	Puller  *pull.Puller
	Cluster string
}

// New returns the provider for a cluster on an engine. It takes over images, which
// then asks no upstream while kreg is offline.
func New(images *resolver.Resolver, e *engine.Engine, cluster string) Provider {
	if images.Settings.Offline {
		images.Upstreams = nil
	}
	puller := &pull.Puller{Resolver: images, Platforms: image.Platforms{e.Platform}}
	return Provider{Engine: e, Puller: puller, Cluster: cluster}
}

// Ensure returns the name under which the engine has an image, which it loads
// from kreg if need be. It records the image as pulled by the cluster, for kreg
// lock, unless it was made on this machine.
func (p Provider) Ensure(ctx context.Context, name string) (string, error) {
	ref, err := p.Puller.Kreg.Home().Parse(name)
	if err != nil {
		return name, nil // An image ID, or else a fault that kind explains.
	}
	if ref.Digest != "" {
		ref.Tag = ""
	}
	local, row, err := p.provide(ctx, name, ref)
	switch {
	case errors.Is(err, resolver.ErrOffline):
		refusal := api.Pull{Digest: ref.Digest, Source: api.Refused, Reason: "the node image is not stored"}
		err = fmt.Errorf("it is not stored, and kreg is offline; "+
			"run `kreg pull %s` and `kreg lock`, or bring it with `kreg import`", name)
		err = errors.Join(err, p.record(ctx, ref, refusal))
	case err == nil && row.Source != "":
		err = p.record(ctx, ref, row)
	}
	if err != nil {
		return "", fmt.Errorf("the node image %s: %w", name, upstream.ExplainDown(err))
	}
	return local, nil
}

func (p Provider) record(ctx context.Context, ref imageref.Ref, row api.Pull) error {
	row.Name = ref.WithDigest("").String()
	row.Cluster = p.Cluster
	return p.Puller.Kreg.AddPulls(ctx, []api.Pull{row})
}

// provide returns the engine's name for the image, and its row for the record,
// which is empty for an image that was made on this machine.
func (p Provider) provide(ctx context.Context, name string, ref imageref.Ref) (string, api.Pull, error) {
	pin, pinned := p.Puller.Lock.Lookup(ref)
	digests, found, err := p.usersImage(ctx, name, ref)
	if err != nil {
		return "", api.Pull{}, err
	}
	var have string
	if ref.Digest == "" {
		have, err = p.RegistryDigest(ctx, ref, digests)
		if err != nil {
			return "", api.Pull{}, err
		}
	}
	row := api.Pull{Digest: cmp.Or(ref.Digest, pin, have), Source: api.FromCache}
	if pinned {
		row.Source = api.FromPin
	}
	switch {
	case found && row.Digest == "":
		return name, api.Pull{}, nil
	case found && (ref.Digest != "" || have == row.Digest):
		return name, row, nil
	}

	row, err = p.obtain(ctx, ref, row, pin)
	if err != nil && p.engineMayHelp(ctx, ref, err) {
		return p.pullByEngine(ctx, ref, err)
	}
	if err != nil {
		return "", api.Pull{}, err
	}
	ref.Digest = row.Digest
	if err := p.load(ctx, ref); err != nil {
		return "", api.Pull{}, err
	}
	return p.localName(ref), row, nil
}

// obtain makes sure that kreg or the engine has the image, and returns its row.
// expected is the row as far as the name and the lock tell it.
func (p Provider) obtain(ctx context.Context, ref imageref.Ref, expected api.Pull, pin string) (api.Pull, error) {
	pushed, err := p.pushed(ctx, ref)
	if err != nil {
		return api.Pull{}, err
	}
	if pushed.Source != "" {
		if pin != pushed.Digest {
			pushed.HiddenPin = pin
		}
		return pushed, nil
	}
	if expected.Digest != "" {
		loaded, err := p.isLoaded(ctx, ref.WithDigest(expected.Digest))
		if err != nil {
			return api.Pull{}, err
		}
		if loaded {
			return expected, nil
		}
	}
	result, err := p.Puller.One(ctx, ref)
	if err != nil {
		return api.Pull{}, err
	}
	row := result.Record()
	if result.Bytes > 0 {
		row.Source = api.FromNetwork
	}
	return row, nil
}

// usersImage returns the repository digests of what the engine has under name. An
// image that kreg loaded and then gave that tag is not the user's, and counts as absent.
func (p Provider) usersImage(ctx context.Context, name string, ref imageref.Ref) ([]string, bool, error) {
	details, found, err := p.inspect(ctx, name)
	if err != nil {
		return nil, false, err
	}
	_, wasLoaded := engine.FindLoadedName(p.Puller.Kreg.Home(), details.RepoTags, ref.Repository)
	if wasLoaded && !engine.IsLoadedName(name) {
		return nil, false, nil
	}
	return details.RepoDigests, found, nil
}

func (p Provider) inspect(ctx context.Context, name string) (_ dockerimage.InspectResponse, found bool, _ error) {
	details, err := p.Engine.ImageInspect(ctx, name)
	if engine.IsNotFound(err) {
		return details, false, nil
	}
	return details, err == nil, err
}

// pushed describes ref if it is kreg's own or a stand-in, and otherwise returns nothing.
func (p Provider) pushed(ctx context.Context, ref imageref.Ref) (api.Pull, error) {
	source := api.FromPush
	if imageref.IsUpstream(ref.Repository) {
		status, err := p.Puller.Kreg.Status(ctx)
		if err != nil {
			return api.Pull{}, err
		}
		if !slices.Contains(status.StandIns, ref.String()) {
			return api.Pull{}, nil
		}
		source = api.FromStandIn
	}
	digest, err := p.Puller.Kreg.Stored(ref.Repository).Resolve(ctx, ref.Identifier())
	if err != nil {
		return api.Pull{}, err
	}
	return api.Pull{Digest: digest, Source: source}, nil
}

func (p Provider) localName(ref imageref.Ref) string {
	return p.Puller.Kreg.Home().Format(engine.LoadedName(ref.Repository, ref.Digest))
}

func (p Provider) isLoaded(ctx context.Context, ref imageref.Ref) (bool, error) {
	_, found, err := p.inspect(ctx, p.localName(ref))
	return found, err
}

// load gives the engine the image at ref's digest, unless it has that.
func (p Provider) load(ctx context.Context, ref imageref.Ref) error {
	loaded, err := p.isLoaded(ctx, ref)
	if err != nil {
		return err
	}
	if loaded {
		return nil
	}
	m, err := image.ReadPlatforms(ctx, p.Puller.Kreg.Stored(ref.Repository), ref.Digest, p.Puller.Platforms)
	if err != nil {
		return err
	}
	chosen, err := m.FirstImage()
	if err != nil {
		return err
	}
	nodeImage, err := chosen.Image(ctx)
	if err != nil {
		return err
	}
	p.Puller.Log.Infof("Loading the node image into the engine as %s", p.localName(ref))
	return p.Engine.LoadImage(ctx, p.localName(ref), nodeImage)
}
