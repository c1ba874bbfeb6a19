package publish

import (
	"context"
	"errors"

	"github.com/kreg-dev/kreg/internal/artifact"
	"github.com/kreg-dev/kreg/internal/imageref"
	"github.com/kreg-dev/kreg/internal/upstream"
)

// digestAt returns "" for a name that does not exist. Docker Hub, ghcr.io and
// quay.io deny that a repository exists until its first push, so a denial counts
// as that; a login that cannot read a tag cannot move it either.
func (p *Publisher) digestAt(ctx context.Context, ref imageref.Ref) (string, error) {
	host, path, _ := ref.Upstream()
	d, err := p.Upstreams.Repository(host, path).Head(ctx, ref.Identifier())
	if errors.Is(err, upstream.ErrDenied) && p.DryRun {
		p.Log.Warnf("%s is new, or needs `docker login %s`", ref, host)
	}
	if errors.Is(err, upstream.ErrNotFound) || errors.Is(err, upstream.ErrDenied) {
		return "", nil
	}
	return d.Digest.String(), err
}

func (p *Publisher) send(ctx context.Context, i item) error {
	host, path, _ := i.destination.Upstream()
	return artifact.Push(ctx, p.Upstreams.Repository(host, path), i.destination.Identifier(), i.manifest, nil)
}
