package engineimage

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/image"
)

// fetch has kreg hold the image whole, even if the engine has it, since the next engine may not.
func (j *job) fetch(ctx context.Context) (api.Pull, error) {
	status, err := j.Kreg.Status(ctx)
	if err != nil {
		return api.Pull{}, err
	}
	if slices.Contains(status.StandIns, j.ref.String()) {
		return j.fetchStandIn(ctx)
	}
	if item, _ := j.puller.Lock.Item(j.ref.String()); item.Kind == api.KindMissing {
		return api.Pull{}, image.NotFound(errors.New("not found, as kreg.lock says"))
	}
	ref := j.ref
	if j.request.Policy != Always {
		ref.Digest = cmp.Or(ref.Digest, j.pin, j.resolved.get(ref))
	}
	result, err := j.puller.One(ctx, ref)
	if err != nil {
		return api.Pull{}, err
	}
	j.resolved.set(j.ref, result.Digest)
	row := result.Record()
	if result.Bytes > 0 {
		row.Source = api.FromNetwork
	}
	return row, nil
}

func (j *job) fetchStandIn(ctx context.Context) (api.Pull, error) {
	digest, err := j.Kreg.Stored(j.ref.Repository).Resolve(ctx, j.ref.Identifier())
	if err != nil {
		return api.Pull{}, err
	}
	row := api.Pull{Digest: digest, Source: api.FromStandIn}
	if j.pin != digest {
		row.HiddenPin = j.pin
	}
	return row, nil
}

func (j *job) record(ctx context.Context, row api.Pull) error {
	row.Name = j.ref.WithDigest("").String()
	return j.Kreg.AddPulls(ctx, []api.Pull{row})
}
