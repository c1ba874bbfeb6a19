package publish

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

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
	pusher, repository, err := p.Upstreams.Repository(host, path).Pusher(ctx)
	if err != nil {
		return err
	}
	var ref name.Reference = repository.Tag(i.destination.Tag)
	if i.destination.Digest != "" {
		ref = repository.Digest(i.destination.Digest)
	}
	err = artifact.Push(ctx, pusher, i.manifest, nil, ref)
	if failure, ok := errors.AsType[*transport.Error](err); ok && (failure.StatusCode == http.StatusUnauthorized || failure.StatusCode == http.StatusForbidden) {
		return fmt.Errorf("%s refused the push (%s); run `docker login %[1]s` with an account that may write there", repository.RegistryStr(), http.StatusText(failure.StatusCode))
	}
	return err
}
