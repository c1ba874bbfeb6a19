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
		return registryFailed(err)
	}
	free := brief.Size(status.FreeBytes)
	// Fix deletes no image: that is the user's to decide.
	const remedy = "free room with `kreg prune`, `kreg prune --older-than 168h` or `docker system prune`"
	switch {
	case status.FreeBytes < minFree:
		return failed("the registry's disk has only %s free", free).remedy(remedy)
	case status.FreeBytes < lowFree:
		return warning("the registry's disk has only %s free", free).remedy(remedy)
	}
	return ok("%s free", free)
}

// checkStore has the registry hash what it stores, which removes damaged files.
func (d *Doctor) checkStore(ctx context.Context) Finding {
	if !d.Verify {
		return Finding{}
	}
	d.Clusters.Log.Info("Hashing everything in the store")
	result, err := d.Clusters.Registry.Verify(ctx)
	if err != nil {
		return registryFailed(err)
	}
	if len(result.Broken) > 0 {
		var broken []string
		for _, image := range result.Broken {
			broken = append(broken, image.Name)
		}
		// A client such as crane pushes nothing for a tag that is still there.
		const remedy = "`kreg pull NAME` or `kreg import` repairs an upstream's image; " +
			"remove any other with `kreg rm NAME`, and load, build or push it again"
		return failed("these images lack a file that was damaged or lost:\n%s", strings.Join(broken, "\n")).remedy(remedy)
	}
	if len(result.Damaged) > 0 {
		return warning("%d of %d files were damaged and are now removed; no named image needs them",
			len(result.Damaged), result.Files).remedy("check the disk")
	}
	return ok("all %d files (%s) match their digests", result.Files, brief.Size(result.Bytes))
}

func (d *Doctor) checkLock(ctx context.Context) Finding {
	locked, err := d.Project.Pins()
	if err != nil {
		return failed("%v", err).remedy("correct the file, or restore it with `git checkout kreg.lock`")
	}
	served, err := d.Clusters.Registry.Pins(ctx)
	if err != nil {
		return registryFailed(err)
	}
	switch {
	case locked.Project == "" && len(served.Images) > 0:
		return ok("there is no kreg.lock here, and `docker pull` gets the pins of %s", served.Project)
	case locked.Project == "":
		return ok("there is no kreg.lock, and nothing is pinned")
	case !samePins(locked.Images, served.Images):
		return failed("the registry serves %d pins that are not the %d of kreg.lock",
			len(served.Images), len(locked.Images)).remedy("kreg up").fixedBy(d.Project.HandOver)
	}
	return d.checkLockedImages(ctx, locked.Images)
}

func (d *Doctor) checkLockedImages(ctx context.Context, pins []api.Pin) Finding {
	status, err := d.Clusters.Registry.Status(ctx)
	if err != nil {
		return registryFailed(err)
	}
	missing, err := d.Project.Missing(ctx)
	if err != nil {
		return registryFailed(err)
	}
	var hidden []string
	for _, pin := range pins {
		if slices.Contains(status.StandIns, pin.Name) {
			hidden = append(hidden, pin.Name)
		}
	}
	switch {
	case len(missing) > 0 && status.Offline:
		return failed("the registry is offline and lacks %s", strings.Join(missing, ", ")).remedy("kreg pull")
	case len(missing) > 0:
		return warning("the registry has yet to fetch %s", strings.Join(missing, ", ")).remedy("kreg pull")
	case len(hidden) > 0:
		return warning("stand-ins hide the pins of %s", strings.Join(hidden, ", ")).
			remedy("kreg rm " + strings.Join(hidden, " "))
	}
	return ok("its %d pins are served, and their images are stored", len(pins))
}

func samePins(a, b []api.Pin) bool {
	notInB := func(pin api.Pin) bool { return !slices.Contains(b, pin) }
	return len(a) == len(b) && !slices.ContainsFunc(a, notInB)
}
