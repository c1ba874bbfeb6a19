package pinning

import (
	"context"
	"errors"
	"fmt"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/base/parallel"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/project/lockfile"
)

// ItemMove is a pin, and what its name means now.
type ItemMove struct {
	// New is of [api.KindImage] for an image that is no longer missing.
	Old, New api.Item
}

// SelectAll returns the images and the items that names mean, or all with none.
func SelectAll(f *lockfile.File, names []string) ([]imageref.Ref, []api.Item, error) {
	items, imageNames := f.SelectItems(names)
	for _, name := range imageNames {
		if lockfile.IsAddress(name) {
			return nil, nil, fmt.Errorf("kreg.lock pins nothing at %s; "+
				"to add it, run the tests with `kreg run`, and then `kreg lock`", name)
		}
	}
	if len(names) > 0 && len(imageNames) == 0 {
		return nil, items, nil
	}
	images, err := Select(f, imageNames)
	return images, items, err
}

// ResolveItems returns the new state of pins. Those that fail are left out, and named in the error.
func (u Updater) ResolveItems(ctx context.Context, pins []api.Item) ([]ItemMove, error) {
	current, failures := parallel.Map(parallelLookups, pins, func(pin api.Item) (api.Item, error) {
		return u.Item(ctx, pin)
	})
	var moves []ItemMove
	for i, pin := range pins {
		if failures[i] != nil {
			failures[i] = fmt.Errorf("%s keeps its pin: %w", pin.Key(), failures[i])
			continue
		}
		moves = append(moves, ItemMove{Old: pin, New: current[i]})
	}
	return moves, errors.Join(failures...)
}
