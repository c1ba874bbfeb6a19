package engineimage

import (
	"context"
	"slices"

	"github.com/kreg-dev/kreg/internal/host/engine"
	"github.com/kreg-dev/kreg/internal/image"
)

// install gives the engine the stored image at a digest, under the request's name.
func (j *job) install(ctx context.Context, digest string) (Result, error) {
	if j.held != nil && j.held.is(j.ref, digest) && j.held.isFor(j.platform) {
		return j.unchanged(digest), nil
	}
	loaded, err := j.load(ctx, digest)
	if err != nil {
		return Result{}, err
	}
	isHeld := j.held != nil && j.held.ID == loaded.ID
	if j.ref.Digest != "" || j.request.KeepTag {
		return Result{Name: loaded.name, Digest: digest, Changed: !isHeld}, nil
	}
	if j.held != nil && !isHeld && j.request.Policy != Always {
		j.warnOnce("%s now names %.19s, as it would on a clean engine; the image that it named is still there as %.19s",
			j.ref, digest, j.held.ID)
	}
	j.made.set(j.ref, false)
	err = j.Engine.ImageTag(ctx, loaded.name, j.ref.String())
	return Result{Name: j.request.Name, Digest: digest, Changed: !isHeld}, err
}

// unchanged is the result for a held image that has the digest.
func (j *job) unchanged(digest string) Result {
	if j.request.Policy == Always {
		j.made.set(j.ref, false)
	}
	loaded := engine.LoadedName(j.ref.Repository, digest)
	if slices.Contains(refs(j.held.RepoTags), loaded) {
		j.noteAlias(loaded, digest)
	}
	return Result{Name: j.held.name, Digest: digest}
}

// load returns the engine's copy of the job's platform of an image.
func (j *job) load(ctx context.Context, digest string) (*heldImage, error) {
	m, err := image.ReadPlatforms(ctx, j.Kreg.Through(j.ref.Repository), digest, j.puller.Platforms)
	if err != nil {
		return nil, err
	}
	chosen, err := m.FirstImage()
	if err != nil {
		return nil, err
	}
	name := engine.LoadedName(j.ref.Repository, digest)
	if !(image.Platforms{j.platform}).Include(&j.Engine.Platform) {
		name = engine.LoadedName(j.ref.Repository, chosen.Digest.String())
	}
	j.noteAlias(name, digest)

	loaded, err := j.inspect(ctx, name.String())
	if loaded != nil || err != nil {
		return loaded, err
	}
	content, err := chosen.Image(ctx)
	if err != nil {
		return nil, err
	}
	if err := j.Engine.LoadImage(ctx, name.String(), content); err != nil {
		return nil, err
	}
	details, err := j.Engine.ImageInspect(ctx, name.String())
	return &heldImage{InspectResponse: details, name: name.String()}, err
}
