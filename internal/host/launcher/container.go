package launcher

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/container"

	"github.com/kreg-dev/kreg/internal/host/engine"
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
