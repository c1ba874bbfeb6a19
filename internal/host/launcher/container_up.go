package launcher

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/image"

	"github.com/kreg-dev/kreg/internal/host/engine"
)

// up makes the container what want says, and returns when it answers.
func (c *containerRuntime) up(ctx context.Context, existing *ownContainer, want wanted) error {
	if !existing.isRunning() {
		if err := c.checkLocalPort(want.Listen); err != nil {
			return err
		}
	}
	if err := c.ensureNetwork(ctx); err != nil {
		return err
	}
	if existing != nil && existing.spec.equal(want.spec) && c.processData(want.spec) == "" {
		works, err := c.resume(ctx, existing)
		if err != nil {
			return err
		}
		if works {
			return nil
		}
	}
	if err := c.ensureImage(ctx, want); err != nil {
		return err
	}
	if existing == nil {
		return c.create(ctx, want)
	}
	return c.replace(ctx, existing, want)
}

func (c *containerRuntime) checkLocalPort(listen string) error {
	if c.engine.Location.RemoteHost() != "" {
		return nil
	}
	if listen != "0.0.0.0" {
		// Any other address may be one that only the engine's machine has.
		listen = loopback
	}
	return c.checkPort(listen)
}

func (c *containerRuntime) ensureNetwork(ctx context.Context) error {
	if err := c.engine.EnsureKindNetwork(ctx); err != nil {
		return err
	}
	if err := c.engine.CheckMTU(ctx); err != nil {
		c.Log.Warnf("%v: %s", err, c.engine.MTURemedy())
	}
	return nil
}

func (c *containerRuntime) ensureImage(ctx context.Context, want wanted) error {
	has, err := c.engine.HasImage(ctx, want.Image)
	if err != nil {
		return err
	}
	if has {
		return nil
	}
	if want.Build.ID != want.binary.ID {
		return fmt.Errorf("the image %s of the container's newer kreg is gone: "+
			"run `kreg up` with that kreg, or `kreg down` first", want.Image)
	}
	c.Log.Debugf("Making the image %s from %s", want.Image, want.binary.Path)
	made, err := want.binary.Image(ctx)
	if err != nil {
		return err
	}
	return c.engine.LoadImage(ctx, want.Image, made)
}

// resume brings a container that is already right back to work. It reports false
// if that takes a new container.
func (c *containerRuntime) resume(ctx context.Context, existing *ownContainer) (works bool, err error) {
	if existing.paused {
		if err := c.engine.ContainerUnpause(ctx, existing.id); err != nil {
			return false, err
		}
	}
	err = c.engine.Join(ctx, c.name(), c.engine.KindNetwork())
	if existing.running {
		if err != nil {
			return false, err
		}
		works = c.healthy(ctx)
		return works, ctx.Err()
	}
	if err == nil {
		err = c.start(ctx, existing.id)
	}
	if err != nil {
		// A stopped container cannot start once its network has been made again.
		c.Log.Debugf("Replacing the container, which did not start: %v", err)
		return false, ctx.Err()
	}
	return true, nil
}

// create leaves nothing behind when it fails.
func (c *containerRuntime) create(ctx context.Context, want wanted) error {
	_, volumeErr := c.engine.VolumeInspect(ctx, c.volume())
	id, err := c.createContainer(ctx, want)
	if err != nil {
		return err
	}
	err = c.fillAndStart(ctx, id, want.spec)
	if err == nil {
		return nil
	}
	ctx = context.WithoutCancel(ctx)
	errs := []error{err, c.engine.ContainerRemove(ctx, id, container.RemoveOptions{Force: true})}
	if engine.IsNotFound(volumeErr) {
		errs = append(errs, c.removeVolume(ctx))
	}
	return errors.Join(errs...)
}

func (c *containerRuntime) createContainer(ctx context.Context, want wanted) (id string, err error) {
	config, host, err := c.configs(ctx, want.spec)
	if err != nil {
		return "", err
	}
	// Were the request cut short, the container could appear after the clean-up.
	uninterrupted := context.WithoutCancel(ctx)
	created, err := c.engine.ContainerCreate(uninterrupted, config, host, nil, nil, c.name())
	if engine.IsNotFound(err) {
		// All ports share the image, and `down --purge` on another has just removed it.
		if err := c.ensureImage(ctx, want); err != nil {
			return "", err
		}
		created, err = c.engine.ContainerCreate(uninterrupted, config, host, nil, nil, c.name())
	}
	if err != nil {
		return "", fmt.Errorf("creating the container %s: %w", c.name(), err)
	}
	return created.ID, nil
}

// fillAndStart starts a new container, with the images of a background process.
func (c *containerRuntime) fillAndStart(ctx context.Context, id string, s spec) error {
	data := c.processData(s)
	if data == "" {
		return c.start(ctx, id)
	}
	if err := c.copyIn(ctx, id, data); err != nil {
		return fmt.Errorf("copying the images in %s to the volume %s: %w", data, c.volume(), err)
	}
	if err := c.start(ctx, id); err != nil {
		return err
	}
	// The volume now has the only copy that counts, so this must not undo it.
	if err := os.RemoveAll(data); err != nil {
		c.Log.Warnf("the images are in the container now, but their old copy remains: %v", err)
	}
	return nil
}

// replace keeps the old container until the new one answers.
func (c *containerRuntime) replace(ctx context.Context, old *ownContainer, want wanted) error {
	if old.spec.Build.ID != want.Build.ID {
		c.Log.Infof("Replacing the container with this newer kreg (%s); its images stay", want.Build.Version)
	}
	if _, err := c.removeNamed(ctx, c.retiredName()); err != nil {
		return err
	}
	uninterrupted := context.WithoutCancel(ctx)
	if err := c.retire(uninterrupted, old); err != nil {
		return err
	}
	if err := c.create(ctx, want); err != nil {
		return errors.Join(err, c.reinstate(uninterrupted, old))
	}
	if err := c.engine.ContainerRemove(uninterrupted, old.id, container.RemoveOptions{}); err != nil {
		return err
	}
	if old.spec.Image != want.Image {
		// This fails, as it should, while another port's container uses the image.
		_, _ = c.engine.ImageRemove(ctx, old.spec.Image, image.RemoveOptions{PruneChildren: true})
	}
	return nil
}

// retire frees a container's port and name.
func (c *containerRuntime) retire(ctx context.Context, old *ownContainer) error {
	if err := c.engine.ContainerStop(ctx, old.id, container.StopOptions{}); err != nil {
		return err
	}
	if err := c.engine.ContainerRename(ctx, old.id, c.retiredName()); err != nil {
		return errors.Join(err, c.start(ctx, old.id))
	}
	return nil
}

// reinstate undoes retire.
func (c *containerRuntime) reinstate(ctx context.Context, old *ownContainer) error {
	renameErr := c.engine.ContainerRename(ctx, old.id, c.name())
	if !old.running {
		return renameErr
	}
	return errors.Join(renameErr, c.start(ctx, old.id))
}

// start returns when the container answers.
func (c *containerRuntime) start(ctx context.Context, id string) error {
	if err := c.engine.ContainerStart(ctx, id, container.StartOptions{}); err != nil {
		if text := err.Error(); strings.Contains(text, "already allocated") || strings.Contains(text, "already in use") {
			return c.portError(err)
		}
		return fmt.Errorf("starting the container %s: %w", c.name(), err)
	}
	return await(ctx, c.Client(), func() error { return c.checkAlive(ctx, id) })
}

// checkAlive returns the last words of a container that has stopped.
func (c *containerRuntime) checkAlive(ctx context.Context, id string) error {
	details, err := c.engine.ContainerInspect(ctx, id)
	if err != nil {
		return err
	}
	if isUp(details.State) {
		return nil
	}
	var log strings.Builder
	_ = c.engine.CopyLogs(ctx, id, &log, container.LogsOptions{Tail: "5"})
	return fmt.Errorf("the registry stopped as it started:\n%s", strings.TrimSpace(log.String()))
}
