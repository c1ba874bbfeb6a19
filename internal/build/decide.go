package build

import (
	"context"
	"errors"
	"slices"

	"github.com/kreg-dev/kreg/internal/artifact"
	"github.com/kreg-dev/kreg/internal/imageref"
	"github.com/kreg-dev/kreg/internal/publish"
	"github.com/kreg-dev/kreg/internal/upstream"
)

// decide fills in the result's action and reasons. If the image can be had
// without making it, it returns that image.
func (j *job) decide(ctx context.Context) (*artifact.Manifest, error) {
	stored, err := artifact.Read(ctx, artifact.Stored(j.Client, j.refs[0].Repository), j.refs[0].Tag)
	if errors.Is(err, artifact.ErrNotFound) {
		stored = nil
	} else if err != nil {
		return nil, err
	}
	if j.original.Digest != "" {
		j.decideCopy(ctx, stored)
		return nil, nil
	}
	j.result.Inputs = j.inputs.hash()
	if j.force {
		j.conclude(Build, "", "--force was given")
		return nil, nil
	}
	if stored != nil && j.inputs.madeFrom(stored) {
		if j.isServed(ctx, stored) {
			j.conclude(None, stored.Digest.String())
		} else {
			j.conclude(Fetch, stored.Digest.String(), "kreg already holds an image with these inputs")
		}
		return stored, nil
	}
	published, where := j.published(ctx)
	switch {
	case published != nil && j.inputs.madeFrom(published):
		j.conclude(Fetch, published.Digest.String(), "it is published with these inputs as "+where)
		return published, nil
	case stored != nil:
		j.conclude(Build, "", j.inputs.changesSince(stored)...)
	case published != nil:
		j.conclude(Build, "", j.inputs.changesSince(published)...)
	default:
		j.conclude(Build, "", "it is not in the registry")
	}
	return nil, nil
}

func (j *job) decideCopy(ctx context.Context, stored *artifact.Manifest) {
	// A branch source that was given a plain tag is that very image.
	itself := j.original.WithDigest("") == j.refs[0]
	switch same := stored != nil && stored.Digest.String() == j.original.Digest; {
	case itself, same && !j.force && j.isServed(ctx, stored):
		j.conclude(None, j.original.Digest)
	case j.force:
		j.conclude(Copy, j.original.Digest, "--force was given")
	default:
		j.conclude(Copy, j.original.Digest, "it is to be "+j.Client.Home().Format(j.original))
	}
}

func (j *job) conclude(action Action, digest string, reasons ...string) {
	j.result.Action, j.result.Digest, j.result.Reasons = action, digest, append([]string{}, reasons...)
}

// isServed reports whether each of the image's names is fixed to m. A name that
// is only cached is not: it would follow its upstream.
func (j *job) isServed(ctx context.Context, m *artifact.Manifest) bool {
	if _, _, ok := j.refs[0].Upstream(); ok && !slices.Contains(j.status.StandIns, j.refs[0].String()) {
		return false
	}
	return !slices.ContainsFunc(j.refs[1:], func(ref imageref.Ref) bool {
		other, err := artifact.Peek(ctx, artifact.Stored(j.Client, ref.Repository), ref.Tag)
		return err != nil || other.Digest != m.Digest
	})
}

// published looks where publish would put the image. Whatever goes wrong there,
// the image can still be built.
func (j *job) published(ctx context.Context) (*artifact.Manifest, string) {
	destination, err := publish.Destination(j.Client.Home(), j.name, j.PublishedTo)
	if err != nil || j.status.Offline {
		return nil, ""
	}
	host, path, _ := destination.Upstream()
	m, err := artifact.Read(ctx, artifact.Upstream(j.Upstreams.Repository(host, path)), destination.Tag)
	switch {
	case err == nil:
		return m, destination.String()
	case errors.Is(err, artifact.ErrNotFound) || errors.Is(err, upstream.ErrDenied):
		j.Log.Debugf("%s is not published as %s: %v", j.name, destination, err)
	case ctx.Err() == nil:
		j.Log.Warnf("cannot tell whether %s is published: %v", destination, err)
	}
	return nil, ""
}
