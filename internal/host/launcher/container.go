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

// ownContainer is a container of kreg's that exists.
type ownContainer struct {
	id              string
	spec            spec
	running, paused bool
}

// isRunning is false for nil.
func (c *ownContainer) isRunning() bool { return c != nil && c.running }

// isUp is false for a container that keeps failing and being restarted.
func isUp(state *container.State) bool { return state.Running && !state.Restarting }

// find returns nil when there is no container.
func (c *containerRuntime) find(ctx context.Context) (*ownContainer, error) {
	return c.findNamed(ctx, c.name())
}

func (c *containerRuntime) findNamed(ctx context.Context, name string) (*ownContainer, error) {
	details, err := c.engine.ContainerInspect(ctx, name)
	if engine.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	found := &ownContainer{id: details.ID, running: isUp(details.State), paused: details.State.Paused}
	if json.Unmarshal([]byte(details.Config.Labels[specLabel]), &found.spec) != nil {
		return nil, fmt.Errorf("the container %s was not made by `kreg up`, so kreg leaves it alone: "+
			"rename it, use another --port, or if it runs kreg, name its address with --registry", name)
	}
	for _, variable := range details.Config.Env {
		if key, _, _ := strings.Cut(variable, "="); slices.Contains(proxyNames(), key) {
			found.spec.Proxy = append(found.spec.Proxy, variable)
		}
	}
	return found, nil
}

// ContainerState is what diagnosis needs to know of the registry's container.
type ContainerState struct {
	Running, Paused bool
	// Proxy holds its proxy settings as NAME=VALUE.
	Proxy []string
}

// ContainerState returns nil when there is no container.
func (d *Daemon) ContainerState(ctx context.Context, e *engine.Engine) (*ContainerState, error) {
	found, err := d.container(e).find(ctx)
	if err != nil {
		return nil, err
	}
	if found == nil {
		return nil, nil
	}
	return &ContainerState{Running: found.running, Paused: found.paused, Proxy: found.spec.Proxy}, nil
}

func (c *containerRuntime) info(s spec) Info {
	info := Info{Runtime: Container, Container: c.name(), Listen: s.Listen, DataDir: s.DataDir}
	if s.DataDir == "" {
		info.Volume = c.volume()
	}
	return info
}

// remove reports whether there was a container. Its volume stays.
func (c *containerRuntime) remove(ctx context.Context) (found bool, err error) {
	found, err = c.removeNamed(ctx, c.name())
	if err != nil {
		return false, err
	}
	if _, err := c.removeNamed(ctx, c.retiredName()); err != nil {
		return false, err
	}
	return found, nil
}

func (c *containerRuntime) removeNamed(ctx context.Context, name string) (found bool, err error) {
	existing, err := c.findNamed(ctx, name)
	if err != nil {
		return false, err
	}
	if existing == nil {
		return false, nil
	}
	if err := c.engine.ContainerStop(ctx, existing.id, container.StopOptions{}); err != nil {
		return false, fmt.Errorf("stopping the container %s: %w", name, err)
	}
	if err := c.engine.ContainerRemove(ctx, existing.id, container.RemoveOptions{Force: true}); err != nil {
		return false, fmt.Errorf("removing the container %s: %w", name, err)
	}
	return true, nil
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
