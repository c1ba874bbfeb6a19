package doctor

import (
	"context"
	"slices"
	"strings"

	"github.com/docker/go-units"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/base/brief"
)

// Below minFree the next image is unlikely to fit, and below lowFree a node
// image may not.
const (
	minFree = 256 * units.MiB
	lowFree = 2 * units.GiB
)

func (d *Doctor) checkDisk(ctx context.Context) Finding {
	status, err := d.Clusters.Registry.Status(ctx)
	if err != nil {
		return failed("%v", err).remedy("kreg logs", nil)
	}
	free := brief.Size(status.FreeBytes)
	// Fix deletes no image: that is the user's to decide.
	remedy := "free room with `kreg prune`, `kreg prune --older-than 168h` or `docker system prune`"
	switch {
	case status.FreeBytes < minFree:
		return failed("the registry's disk has only %s free", free).remedy(remedy, nil)
	case status.FreeBytes < lowFree:
		return warning("the registry's disk has only %s free", free).remedy(remedy, nil)
	}
	return ok("%s free", free)
}

func (d *Doctor) checkLock(ctx context.Context) Finding {
	pins, inProject, err := d.Pins()
	if err != nil {
		return failed("%v", err).remedy("correct the file, or restore it with `git checkout kreg.lock`", nil)
	}
	served, err := d.Clusters.Registry.Pins(ctx)
	switch {
	case err != nil:
		return failed("%v", err).remedy("kreg logs", nil)
	case !inProject && len(served.Images) > 0:
		return warning("there is no project here, and the registry serves the pins of %s", served.Project).remedy("to serve none, run `kreg up --takeover`", nil)
	case !inProject:
		return ok("there is no kreg.lock, and nothing is pinned")
	}
	if err := d.Clusters.CheckPins(ctx, pins); err != nil {
		return failed("%v", err).remedy("kreg up --takeover", nil)
	}
	if !samePins(pins.Images, served.Images) {
		return failed("the registry serves %d pins that are not the %d of kreg.lock", len(served.Images), len(pins.Images)).
			remedy("kreg up", func(ctx context.Context) error { return d.Clusters.ServePins(ctx, pins) })
	}
	return d.checkLockedImages(ctx, pins)
}

func (d *Doctor) checkLockedImages(ctx context.Context, pins api.Pins) Finding {
	status, err := d.Clusters.Registry.Status(ctx)
	if err != nil {
		return failed("%v", err).remedy("kreg logs", nil)
	}
	hidden := slices.DeleteFunc(status.StandIns, func(name string) bool {
		return !slices.ContainsFunc(pins.Images, func(pin api.Pin) bool { return pin.Name == name })
	})
	switch missing, err := d.Missing(ctx); {
	case err != nil:
		return failed("%v", err).remedy("kreg logs", nil)
	case len(missing) > 0 && status.Offline:
		return failed("the registry is offline and lacks %s", strings.Join(missing, ", ")).remedy("kreg pull", nil)
	case len(missing) > 0:
		return warning("the registry has yet to fetch %s", strings.Join(missing, ", ")).remedy("kreg pull", nil)
	case len(hidden) > 0:
		return warning("stand-ins hide the pins of %s", strings.Join(hidden, ", ")).remedy("kreg rm "+strings.Join(hidden, " "), nil)
	}
	return ok("its %d pins are served, and their images are stored", len(pins.Images))
}

func samePins(a, b []api.Pin) bool {
	return len(a) == len(b) && !slices.ContainsFunc(a, func(pin api.Pin) bool { return !slices.Contains(b, pin) })
}
