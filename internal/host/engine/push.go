package engine

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/docker/docker/api/types/image"
)

// noLogin is an empty JSON object in base64. Docker 20.10 refuses a push without a login.
const noLogin = "e30="

// PushLocally pushes an image to target, which names a registry on this machine's
// loopback that speaks plain HTTP. The image's names in the engine stay as they are.
func (e *Engine) PushLocally(ctx context.Context, info image.InspectResponse, target string) error {
	if host := e.Location.RemoteHost(); host != "" {
		return fmt.Errorf("its loopback is that of %s", host)
	}
	if e.Podman {
		return e.pushWithPodman(ctx, info.ID, target)
	}
	// Docker pushes only a tag, and deletes an image with its last one.
	if len(info.RepoTags) == 0 {
		return errors.New("the image has no tag")
	}
	if err := e.ImageTag(ctx, info.ID, target); err != nil {
		return err
	}
	pushErr := e.pushTag(ctx, target)
	_, untagErr := e.ImageRemove(context.WithoutCancel(ctx), target, image.RemoveOptions{})
	return errors.Join(pushErr, untagErr)
}

func (e *Engine) pushTag(ctx context.Context, tag string) error {
	progress, err := e.ImagePush(ctx, tag, image.PushOptions{RegistryAuth: noLogin})
	if err != nil {
		return err
	}
	defer progress.Close()
	return streamError(progress)
}

// pushWithPodman uses podman's own API, since Docker's has no way to allow plain HTTP.
func (e *Engine) pushWithPodman(ctx context.Context, id, target string) error {
	query := url.Values{"destination": {target}, "tlsVerify": {"false"}, "quiet": {"true"}, "retry": {"0"}}
	status, body, err := e.libpod(ctx, http.MethodPost, "/images/"+id+"/push?"+query.Encode())
	if err != nil {
		return err
	}
	if status != http.StatusOK {
		return fmt.Errorf("podman answered %d: %s", status, body)
	}
	return nil
}
