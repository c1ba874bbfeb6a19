package engineimage

import (
	"context"
	"slices"

	dockerimage "github.com/docker/docker/api/types/image"

	"github.com/kreg-dev/kreg/internal/host/engine"
	"github.com/kreg-dev/kreg/internal/image/imageref"
)

// PrepareRemoval returns the name by which the engine removes an image as if it had
// pulled that itself. It takes kreg's own tags off an image whose last name this is,
// as they would keep it. If the removal fails, undo puts them back.
func (s *Supplier) PrepareRemoval(ctx context.Context, name string) (_ string, undo func(), _ error) {
	undo = func() {}
	ref, outside := s.parse(name)
	if !outside {
		ref = imageref.Ref{}
	}
	held, err := s.find(ctx, ref, name)
	if held == nil {
		return name, undo, err
	}
	isUsers := func(tag string) bool { return !engine.IsLoadedName(tag) }
	loaded := slices.DeleteFunc(slices.Clone(held.RepoTags), isUsers)
	users := refs(slices.DeleteFunc(slices.Clone(held.RepoTags), engine.IsLoadedName))
	isLast := len(loaded) == 1 && len(users) == 1 && held.wasLoaded(users[0].Repository)
	if !isLast || engine.IsLoadedName(held.name) {
		return held.name, undo, nil
	}
	if _, err := s.Engine.ImageRemove(ctx, loaded[0], dockerimage.RemoveOptions{}); err != nil {
		return name, undo, err
	}
	undo = func() {
		_ = s.Engine.ImageTag(context.WithoutCancel(ctx), users[0].String(), loaded[0]) // It fails if the image is gone.
	}
	return name, undo, nil
}
