package engine

import "context"

// RepoDigests returns the NAME@DIGEST forms of an image, which it has only if it
// was pulled or pushed.
func (e *Engine) RepoDigests(ctx context.Context, name string) (digests []string, found bool, err error) {
	image, err := e.ImageInspect(ctx, name)
	if IsNotFound(err) {
		return nil, false, nil
	}
	return image.RepoDigests, err == nil, err
}
