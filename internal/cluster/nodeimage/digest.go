package nodeimage

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/kreg-dev/kreg/internal/image"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/upstream"
)

// confirmTimeout bounds the wait for an upstream on behalf of an image that the
// engine already has.
const confirmTimeout = 10 * time.Second

// RegistryDigest returns the digest that an image of the engine has in ref's
// registry, and "" for one that was made on this machine or may have been.
func (p Provider) RegistryDigest(ctx context.Context, ref imageref.Ref, repoDigests []string) (string, error) {
	digests := digestsIn(repoDigests, ref)
	if pin, _ := p.Puller.Lock.Lookup(ref); slices.Contains(digests, pin) {
		return pin, nil
	}
	// podman files an image whose name has no registry under localhost.
	if host, _, _ := ref.Upstream(); len(digests) == 0 || host == "localhost" {
		return "", nil
	}
	unproven, err := p.Engine.DigestsLocalImages(ctx)
	if err != nil {
		return "", err
	}
	if !unproven {
		return digests[0], nil
	}
	return p.confirm(ctx, ref, digests), ctx.Err()
}

// confirm returns the one of digests that kreg or the registry knows, or "". podman
// lists both the index that it pulled and that index's image for this machine. Only
// the index serves every platform.
func (p Provider) confirm(ctx context.Context, ref imageref.Ref, digests []string) string {
	ctx, cancel := context.WithTimeout(ctx, confirmTimeout)
	defer cancel()
	var source image.Source = p.Puller.Direct(ref)
	if p.Puller.Settings.Offline {
		source = p.Puller.Kreg.Stored(ref.Repository)
	}
	var confirmed string
	var doubt error
	for _, digest := range digests {
		m, err := source.Manifest(ctx, digest)
		switch {
		case err == nil && m.MediaType.IsIndex():
			return digest
		case err == nil:
			confirmed = digest
		case p.Puller.Settings.Offline:
			doubt = errors.New("kreg is offline")
		case !errors.Is(err, image.ErrNotFound) && !errors.Is(err, upstream.ErrDenied):
			doubt = err
		}
	}
	if doubt == nil {
		return confirmed
	}
	// Without upstreams, the caller only wants to know what kreg can tell by itself.
	if p.Puller.Upstreams != nil || p.Cluster != "" {
		p.Puller.Log.Warnf("taking %s for a local build, which is not locked, since its registry cannot be asked (%v); "+
			"if it is from there, run `kreg pull %[1]s`", ref, doubt)
	}
	return ""
}

// digestsIn returns those of an image's digests that are in ref's repository.
func digestsIn(repoDigests []string, ref imageref.Ref) []string {
	var digests []string
	for _, name := range repoDigests {
		have, err := imageref.Home{}.ParseUntagged(name)
		if err == nil && have.Repository == ref.Repository {
			digests = append(digests, have.Digest)
		}
	}
	return digests
}
