package daemon

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/image"

	"github.com/kreg-dev/kreg/internal/engine"
)

// containerRuntime runs the registry as a container.
type containerRuntime struct {
	*Daemon
	engine *engine.Engine
}

func (d *Daemon) container(e *engine.Engine) *containerRuntime {
	return &containerRuntime{Daemon: d, engine: e}
}

func (c *containerRuntime) name() string   { return c.Home.ContainerName() }
func (c *containerRuntime) volume() string { return c.name() + "-data" }

// retiredName is that of the old container while its replacement starts.
func (c *containerRuntime) retiredName() string { return c.name() + "-retired" }

// found is a container of kreg's that exists.
type found struct {
	id              string
	spec            spec
	running, paused bool
}

// find returns nil when there is no container.
func (c *containerRuntime) find(ctx context.Context) (*found, error) {
	return c.findNamed(ctx, c.name())
}

func (c *containerRuntime) findNamed(ctx context.Context, name string) (*found, error) {
	details, err := c.engine.ContainerInspect(ctx, name)
	if engine.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	f := &found{id: details.ID, running: details.State.Running && !details.State.Restarting, paused: details.State.Paused}
	if json.Unmarshal([]byte(details.Config.Labels[specLabel]), &f.spec) != nil {
		return nil, fmt.Errorf("the container %s was not made by `kreg up`, so kreg leaves it alone: rename it, use another --port, or if it runs kreg, name its address with --registry", name)
	}
	for _, variable := range details.Config.Env {
		if key, _, _ := strings.Cut(variable, "="); slices.Contains(proxyNames(), key) {
			f.spec.Proxy = append(f.spec.Proxy, variable)
		}
	}
	return f, nil
}

// ContainerState is what diagnosis needs to know of the registry's container.
type ContainerState struct {
	Running, Paused bool
	// Proxy holds its proxy settings as NAME=VALUE.
	Proxy []string
}

// ContainerState returns nil when there is no container.
func (d *Daemon) ContainerState(ctx context.Context, e *engine.Engine) (*ContainerState, error) {
	f, err := d.container(e).find(ctx)
	if f == nil {
		return nil, err
	}
	return &ContainerState{Running: f.running, Paused: f.paused, Proxy: f.spec.Proxy}, nil
}

func (c *containerRuntime) info(s spec) Info {
	info := Info{Runtime: Container, Container: c.name(), Listen: s.Listen, DataDir: s.DataDir}
	if s.DataDir == "" {
		info.Volume = c.volume()
	}
	return info
}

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

// remove reports whether there was a container.
func (c *containerRuntime) remove(ctx context.Context, purge bool) (bool, error) {
	removed, err := c.removeNamed(ctx, c.name())
	if err == nil {
		_, err = c.removeNamed(ctx, c.retiredName())
	}
	if err == nil && purge {
		err = c.removeVolume(ctx)
	}
	return removed, err
}

func (c *containerRuntime) removeNamed(ctx context.Context, name string) (bool, error) {
	existing, err := c.findNamed(ctx, name)
	if err != nil || existing == nil {
		return false, err
	}
	if err := c.engine.ContainerStop(ctx, existing.id, container.StopOptions{}); err != nil {
		return true, err
	}
	return true, c.engine.ContainerRemove(ctx, existing.id, container.RemoveOptions{Force: true})
}

func (c *containerRuntime) removeVolume(ctx context.Context) error {
	if err := c.engine.VolumeRemove(ctx, c.volume(), false); err != nil && !engine.IsNotFound(err) {
		return fmt.Errorf("removing the volume %s: %w", c.volume(), err)
	}
	return nil
}

func (c *containerRuntime) logs(ctx context.Context, w io.Writer, follow bool) error {
	err := c.engine.CopyLogs(ctx, c.name(), w, container.LogsOptions{Follow: follow})
	if follow && ctx.Err() != nil {
		return nil
	}
	return err
}
