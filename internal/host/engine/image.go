package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/client"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/kreg-dev/kreg/internal/image/imageref"
)

// IsNotFound reports whether the engine has no object of the name asked for.
func IsNotFound(err error) bool { return cerrdefs.IsNotFound(err) }

// HasImage reports whether the engine holds an image of that name.
func (e *Engine) HasImage(ctx context.Context, name string) (bool, error) {
	_, found, err := e.RepoDigests(ctx, name)
	return found, err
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

	if err := e.loadArchive(ctx, archive); err != nil {
		return fmt.Errorf("loading %s into the engine: %w", tag, err)
	}
	return nil
}

func (e *Engine) loadArchive(ctx context.Context, archive io.Reader) error {
	response, err := e.ImageLoad(ctx, archive, client.ImageLoadWithQuiet(true))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	return streamError(response.Body)
}

// streamError returns the failure that the engine reports inside a 200.
func streamError(body io.Reader) error {
	decoder := json.NewDecoder(body)
	for {
		var message struct {
			ErrorDetail *struct{ Message string }
		}
		err := decoder.Decode(&message)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if message.ErrorDetail != nil {
			return errors.New(message.ErrorDetail.Message)
		}
	}
}

// RepoDigests returns the NAME@DIGEST forms of an image. In Docker's classic store
// it has them only if it was pulled or pushed. podman and the containerd store
// give them to every image.
func (e *Engine) RepoDigests(ctx context.Context, name string) (digests []string, found bool, err error) {
	image, err := e.ImageInspect(ctx, name)
	if IsNotFound(err) {
		return nil, false, nil
	}
	if err != nil {
		return nil, false, err
	}
	return image.RepoDigests, true, nil
}

var loadedName = regexp.MustCompile(`:kreg-[0-9a-f]{32}$`)

// IsLoadedName reports whether name is one that [LoadedName] gives.
func IsLoadedName(name string) bool { return loadedName.MatchString(name) }

// LoadedName returns the name under which kreg loads the image at a digest of a repository.
// An image that is loaded cannot be named by digest, and its own tag is the user's to move.
// The name stays on the image, since nothing else tells a later run that a registry gave it.
func LoadedName(repository, digest string) imageref.Ref {
	return imageref.Ref{Repository: repository, Tag: imageref.DigestTag(digest)}
}

// FindLoadedName returns the one of an image's tags under which kreg loaded it from a repository.
func FindLoadedName(home imageref.Home, tags []string, repository string) (_ imageref.Ref, found bool) {
	for _, tag := range tags {
		ref, err := home.Parse(tag)
		if err == nil && ref.Repository == repository && IsLoadedName(tag) {
			return ref, true
		}
	}
	return imageref.Ref{}, false
}
