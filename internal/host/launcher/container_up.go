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

func (c *containerRuntime) up(ctx context.Context, existing *found, want wanted) error {
	if existing == nil || !existing.running {
		if err := c.checkLocalPort(want.Listen); err != nil {
			return err
		}
	}
	if err := c.engine.EnsureKindNetwork(ctx); err != nil {
		return err
	}
	if err := c.engine.CheckMTU(ctx); err != nil {
		c.Log.Warnf("%v: %s", err, c.engine.MTURemedy())
	}
	if existing != nil && existing.spec.equal(want.spec) && c.processData(want.spec) == "" {
		err := c.resume(ctx, existing)
		if err == nil || existing.running {
			return err
		}
		// A stopped container cannot start once its network has been made anew.
		c.Log.Debugf("Replacing the container, which did not start: %v", err)
	}
	if err := c.ensureImage(ctx, want); err != nil {
		return err
	}
	if existing == nil {
		return c.create(ctx, want.spec)
	}
	return c.replace(ctx, existing, want.spec)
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

func (c *containerRuntime) ensureImage(ctx context.Context, want wanted) error {
	if has, err := c.engine.HasImage(ctx, want.Image); err != nil || has {
		return err
	}
	if want.Build.ID != want.binary.ID {
		return fmt.Errorf("the image %s of the container's newer kreg is gone: run `kreg up` with that kreg, or `kreg down` first", want.Image)
	}
	c.Log.Debugf("Making the image %s from %s", want.Image, want.binary.Path)
	img, err := want.binary.Image(ctx)
	if err != nil {
		return err
	}
	return c.engine.LoadImage(ctx, want.Image, img)
}

// resume brings a container that is already right back to work.
func (c *containerRuntime) resume(ctx context.Context, existing *found) error {
	if existing.paused {
		if err := c.engine.ContainerUnpause(ctx, existing.id); err != nil {
			return err
		}
	}
	if err := c.engine.Join(ctx, c.name(), c.engine.KindNetwork()); err != nil {
		return err
	}
	return c.start(ctx, existing.id)
}

// create leaves nothing behind when it fails.
func (c *containerRuntime) create(ctx context.Context, s spec) (err error) {
	config, host, err := c.configs(ctx, s)
	if err != nil {
		return err
	}
	_, volumeErr := c.engine.VolumeInspect(ctx, c.volume())
	// Were the request cut short, the container could appear after the clean-up.
	steady := context.WithoutCancel(ctx)
	created, err := c.engine.ContainerCreate(steady, config, host, nil, nil, c.name())
	if err != nil {
		return fmt.Errorf("creating the container %s: %w", c.name(), err)
	}
	defer func() {
		if err == nil {
			return
		}
		err = errors.Join(err, c.engine.ContainerRemove(steady, created.ID, container.RemoveOptions{Force: true}))
		if engine.IsNotFound(volumeErr) {
			err = errors.Join(err, c.removeVolume(steady))
		}
	}()

	data := c.processData(s)
	if data != "" {
		if err := c.copyIn(ctx, created.ID, data); err != nil {
			return fmt.Errorf("copying the images in %s to the volume %s: %w", data, c.volume(), err)
		}
	}
	if err := c.start(ctx, created.ID); err != nil {
		return err
	}
	// The volume now has the only copy that counts, so this must not undo it.
	if err := os.RemoveAll(data); err != nil {
		c.Log.Warnf("the images are in the container now, but their old copy remains: %v", err)
	}
	return nil
}

// replace keeps the old container until the new one answers.
func (c *containerRuntime) replace(ctx context.Context, old *found, s spec) error {
	if old.spec.Build.ID != s.Build.ID {
		c.Log.Infof("Replacing the container with this newer kreg (%s); its images stay", s.Build.Version)
	}
	steady := context.WithoutCancel(ctx)
	if _, err := c.removeNamed(ctx, c.retiredName()); err != nil {
		return err
	}
	if err := c.engine.ContainerStop(steady, old.id, container.StopOptions{}); err != nil {
		return err
	}
	if err := c.engine.ContainerRename(steady, old.id, c.retiredName()); err != nil {
		return errors.Join(err, c.start(steady, old.id))
	}
	if err := c.create(ctx, s); err != nil {
		err = errors.Join(err, c.engine.ContainerRename(steady, old.id, c.name()))
		if old.running {
			err = errors.Join(err, c.start(steady, old.id))
		}
		return err
	}
	if err := c.engine.ContainerRemove(steady, old.id, container.RemoveOptions{}); err != nil {
		return err
	}
	if old.spec.Image != s.Image {
		// This fails, as it should, while another port's container uses the image.
		_, _ = c.engine.ImageRemove(ctx, old.spec.Image, image.RemoveOptions{PruneChildren: true})
	}
	return nil
}

func (c *containerRuntime) start(ctx context.Context, id string) error {
	if err := c.engine.ContainerStart(ctx, id, container.StartOptions{}); err != nil {
		if text := err.Error(); strings.Contains(text, "already allocated") || strings.Contains(text, "already in use") {
			return c.portError(err)
		}
		return fmt.Errorf("starting the container %s: %w", c.name(), err)
	}
	return await(ctx, c.Client(), func() error {
		details, err := c.engine.ContainerInspect(ctx, id)
		if err != nil || (details.State.Running && !details.State.Restarting) {
			return err
		}
		var log strings.Builder
		_ = c.engine.CopyLogs(ctx, id, &log, container.LogsOptions{Tail: "5"})
		return fmt.Errorf("the registry stopped as it started:\n%s", strings.TrimSpace(log.String()))
	})
}
