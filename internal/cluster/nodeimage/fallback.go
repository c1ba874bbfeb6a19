package nodeimage

import (
	"context"
	"errors"
	"fmt"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/resolver"
	"github.com/kreg-dev/kreg/internal/image/imageref"
)

// engineMayHelp reports whether the engine, which has mirrors and logins of its own,
// may pull an image that kreg failed to fetch.
func (p Provider) engineMayHelp(ctx context.Context, ref imageref.Ref, failure error) bool {
	offline := p.Puller.Settings.Offline || errors.Is(failure, resolver.ErrOffline)
	return !offline && ctx.Err() == nil && imageref.IsUpstream(ref.Repository)
}

// pullByEngine is provide for an image that kreg failed to fetch. A pin still holds.
func (p Provider) pullByEngine(ctx context.Context, ref imageref.Ref, failure error) (string, api.Pull, error) {
	ref, _ = p.Puller.Pin(ref)
	name := ref.String()
	p.Puller.Log.Warnf("having the engine pull %s, since kreg cannot: %v", name, failure)
	if err := p.Engine.PullImage(ctx, name); err != nil {
		return "", api.Pull{}, fmt.Errorf("%w; nor can the engine pull it: %w", failure, err)
	}
	digest, err := p.pulledDigest(ctx, ref)
	if err != nil {
		return "", api.Pull{}, err
	}
	if digest == "" {
		return name, api.Pull{}, nil
	}
	return name, api.Pull{Digest: digest, Source: api.FromNetwork}, nil
}

// pulledDigest returns the digest of what the engine has just pulled, or "" if it
// lists several and nothing says which is the tag's.
func (p Provider) pulledDigest(ctx context.Context, ref imageref.Ref) (string, error) {
	if ref.Digest != "" {
		return ref.Digest, nil
	}
	details, _, err := p.inspect(ctx, ref.String())
	if err != nil {
		return "", err
	}
	if digests := digestsIn(details.RepoDigests, ref); len(digests) == 1 {
		return digests[0], nil
	}
	return p.RegistryDigest(ctx, ref, details.RepoDigests)
}
