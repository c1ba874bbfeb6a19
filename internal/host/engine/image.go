package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/client"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// IsNotFound reports whether the engine has no object of the name asked for.
func IsNotFound(err error) bool { return cerrdefs.IsNotFound(err) }

// HasImage reports whether the engine holds an image of that name.
func (e *Engine) HasImage(ctx context.Context, name string) (bool, error) {
	_, err := e.ImageInspect(ctx, name)
	if IsNotFound(err) {
		return false, nil
	}
	return err == nil, err
}

// LoadImage streams an image into the engine under tag. Unlike a pull, it works
// when the engine cannot reach the image's registry.
func (e *Engine) LoadImage(ctx context.Context, tag string, image v1.Image) error {
	ref, err := name.NewTag(tag)
	if err != nil {
		return err
	}
	archive, w := io.Pipe()
	defer archive.Close()
	go func() { w.CloseWithError(tarball.Write(ref, image, w)) }()

	response, err := e.ImageLoad(ctx, archive, client.ImageLoadWithQuiet(true))
	if err == nil {
		defer response.Body.Close()
		err = streamError(response.Body)
	}
	if err != nil {
		return fmt.Errorf("loading %s into the engine: %w", tag, err)
	}
	return nil
}

// streamError returns the failure that the engine reports inside a 200.
func streamError(body io.Reader) error {
	for decoder := json.NewDecoder(body); ; {
		var message struct {
			ErrorDetail *struct{ Message string }
		}
		switch err := decoder.Decode(&message); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case message.ErrorDetail != nil:
			return errors.New(message.ErrorDetail.Message)
		}
	}
}

// RepoDigests returns the NAME@DIGEST forms of an image, which it has only if it
// was pulled or pushed.
func (e *Engine) RepoDigests(ctx context.Context, name string) (digests []string, found bool, err error) {
	image, err := e.ImageInspect(ctx, name)
	if IsNotFound(err) {
		return nil, false, nil
	}
	return image.RepoDigests, err == nil, err
}
