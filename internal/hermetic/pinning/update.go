package pinning

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/base/parallel"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/project/lockfile"
)

// parallelLookups is how many pins are asked for at once.
const parallelLookups = 8

// Updater asks again what pinned names mean.
type Updater struct {
	// Tag returns the digest that a tag has upstream.
	Tag func(context.Context, imageref.Ref) (string, error)
	// Branch resolves an alias's branch.
	Branch func(context.Context, lockfile.Alias) (lockfile.Alias, error)
	// Item returns what the name of any other pin gives now.
	Item func(context.Context, api.Item) (api.Item, error)
}

// Select returns the pins that names mean: all with none, and all tags of a
// repository for a name with no tag. A pin with no tag has nothing to follow.
func Select(f *lockfile.File, names []string) ([]imageref.Ref, error) {
	tagged := slices.DeleteFunc(f.Refs(), func(pin imageref.Ref) bool { return pin.Tag == "" })
	if len(names) == 0 {
		return tagged, nil
	}
	var selected []imageref.Ref
	for _, name := range names {
		ref, err := imageref.Home{}.ParseUntagged(name)
		if err != nil {
			return nil, err
		}
		found := false
		for _, pin := range tagged {
			if pin.Repository != ref.Repository || (ref.Tag != "" && ref.Tag != pin.Tag) {
				continue
			}
			found = true
			if !slices.Contains(selected, pin) {
				selected = append(selected, pin)
			}
		}
		if !found {
			return nil, fmt.Errorf("kreg.lock pins no tag %s; to add it, run `kreg pull %[1]s` and `kreg lock`", name)
		}
	}
	return selected, nil
}

// Resolve returns the new state of pins, which are f's. Those that fail are left
// out, and named in the error.
func (u Updater) Resolve(ctx context.Context, f *lockfile.File, pins []imageref.Ref) (*lockfile.File, error) {
	digests, failures := parallel.Map(parallelLookups, pins, func(pin imageref.Ref) (string, error) {
		if _, ok := f.Alias(pin); ok {
			return "", nil
		}
		return u.Tag(ctx, pin)
	})
	var latest lockfile.File
	for i, pin := range pins {
		alias, isAlias := f.Alias(pin)
		if isAlias {
			alias, failures[i] = u.Branch(ctx, alias)
		}
		switch {
		case failures[i] != nil:
			failures[i] = fmt.Errorf("%s keeps its pin: %w", name(pin), failures[i])
		case isAlias:
			latest.Aliases = append(latest.Aliases, alias)
		default:
			latest.Images = append(latest.Images, pin.WithDigest(digests[i]))
		}
	}
	return &latest, errors.Join(failures...)
}

// Move gives f the pins of latest.
func Move(f, latest *lockfile.File) []Change {
	var changes []Change
	for _, ref := range latest.Refs() {
		if old, _ := f.Lookup(ref); old != ref.Digest {
			changes = append(changes, Change{Name: name(ref), Old: old, New: ref.Digest})
		}
		if alias, ok := latest.Alias(ref); ok {
			f.SetAlias(alias)
		} else {
			f.Set(ref)
		}
	}
	return changes
}
