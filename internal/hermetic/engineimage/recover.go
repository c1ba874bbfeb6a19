package engineimage

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/api/resolver"
	"github.com/kreg-dev/kreg/internal/image"
	"github.com/kreg-dev/kreg/internal/upstream"
)

// recover goes on without kreg's copy where it can, and otherwise records the failure.
func (j *job) recover(ctx context.Context, failure error) (Result, error) {
	if ctx.Err() != nil || errors.Is(failure, image.ErrNoPlatform) {
		return Result{}, failure
	}
	offline := j.puller.Settings.Offline
	absent := errors.Is(failure, image.ErrNotFound) || errors.Is(failure, upstream.ErrDenied)
	wanted := cmp.Or(j.ref.Digest, j.pin)
	_, mapped := j.puller.Settings.Upstreams[j.host()]
	mayKeep := j.held != nil && j.held.isFor(j.platform)
	switch {
	case mayKeep && wanted != "" && j.held.is(j.ref, wanted):
		return j.keep(ctx, wanted, failure)
	case mayKeep && wanted == "" && j.request.Policy != Always && absent:
		return Result{}, errLeftAlone // The user has tagged another image of that repository so.
	case mayKeep && wanted == "" && j.request.Policy != Always && !offline:
		return j.keepPulled(ctx, failure)
	case absent || errors.Is(failure, resolver.ErrOffline):
		return Result{}, j.recordMiss(ctx, failure)
	case j.pin == "" && !mapped && !offline:
		// The engine has mirrors, CAs and insecure registries of its own.
		return Result{}, j.leaveToEngine(ctx, fmt.Sprintf("kreg cannot fetch it (%v)", failure))
	}
	row := api.Pull{Digest: j.ref.Digest, Source: api.Failed, Reason: failure.Error()}
	return Result{}, errors.Join(failure, j.record(ctx, row))
}

// keep records the held image, which has that digest.
func (j *job) keep(ctx context.Context, digest string, failure error) (Result, error) {
	j.warnOnce("using the engine's own copy of %s, which kreg lacks: %v", j.ref, failure)
	row := api.Pull{Digest: digest, Source: api.FromCache}
	if j.pin != "" {
		row.Source = api.FromPin
	}
	return j.unchanged(digest), j.record(ctx, row)
}

func (j *job) keepPulled(ctx context.Context, failure error) (Result, error) {
	digest, err := j.pulledDigest(ctx)
	if err != nil {
		return Result{}, err
	}
	if digest == "" {
		j.warnOnce("using the engine's own copy of %s, which is not recorded: %v", j.ref, failure)
		return Result{}, errLeftAlone
	}
	return j.keep(ctx, digest, failure)
}

// recordMiss has the daemon miss the image too, since it knows what kreg.yaml and
// kreg.lock say of a name that is missing.
func (j *job) recordMiss(ctx context.Context, failure error) error {
	_, err := j.Kreg.Through(j.ref.Repository, client.Recorded).Resolve(ctx, j.ref.Identifier())
	if err == nil && j.puller.Settings.Offline {
		row := api.Pull{Digest: j.ref.Digest, Source: api.Refused, Reason: "it is only partly stored"}
		failure = errors.Join(failure, j.record(ctx, row))
	}
	return image.NotFound(failure)
}

// leaveToEngine returns errLeftAlone for an image that the engine may pull by itself.
func (j *job) leaveToEngine(ctx context.Context, reason string) error {
	if j.puller.Settings.Offline {
		return j.Refuse(ctx, j.ref.String(), reason)
	}
	if err := j.Uncovered(ctx, j.ref.String(), reason); err != nil {
		return err
	}
	return errLeftAlone
}
