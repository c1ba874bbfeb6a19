package pinning

import (
	"errors"
	"fmt"
	"slices"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/project/lockfile"
)

// Change is one pin that is added, moved or dropped.
type Change struct {
	// Kind is empty for an image.
	Kind api.Kind `json:"kind,omitempty"`
	// Name has no tag if the image is pinned by digest alone.
	Name string `json:"name"`
	// Old is empty for a pin that is added, and New for one that is dropped.
	Old string `json:"old,omitempty"`
	New string `json:"new,omitempty"`
	// Note says what a hash does not, such as a chart's version.
	Note string `json:"note,omitempty"`
}

func name(ref imageref.Ref) string { return ref.WithDigest("").String() }

// Add pins what was used and has no pin. It moves none.
func (u Usage) Add(f *lockfile.File) []Change {
	var changes []Change
	for _, alias := range u.Aliases {
		if _, pinned := f.Lookup(alias.Ref()); !pinned {
			f.SetAlias(alias)
			changes = append(changes, Change{Name: name(alias.Ref()), New: alias.Digest})
		}
	}
	// Tags go first, since each also covers a pull of its digest.
	tagged := slices.DeleteFunc(slices.Clone(u.Images), func(ref imageref.Ref) bool { return ref.Tag == "" })
	pinned := pinnedNames(f)
	for _, ref := range slices.Concat(tagged, u.Images) {
		if !pinned[identity(ref)] {
			pinned.addPin(ref)
			f.Images = append(f.Images, ref)
			changes = append(changes, Change{Name: name(ref), New: ref.Digest})
		}
	}
	return append(changes, u.addItems(f)...)
}

// Tidy drops the pins that nothing asked for.
func (u Usage) Tidy(f *lockfile.File) ([]Change, error) {
	if u.Overflow != nil {
		return nil, fmt.Errorf("--tidy could drop a pin that is in use: %w", u.Overflow)
	}
	asked := u.asked()
	unused := slices.DeleteFunc(f.Refs(), asked.covers)
	unusedItems := u.unusedItems(f)
	if u.idle && len(unused)+len(unusedItems) > 0 {
		return nil, errors.New("nothing has been pulled since the record was reset, " +
			"so --tidy would drop every pin of the tests; run them first")
	}
	var changes []Change
	f.Images = slices.DeleteFunc(f.Images, func(pin imageref.Ref) bool { return !asked.covers(pin) })
	f.Aliases = slices.DeleteFunc(f.Aliases, func(alias lockfile.Alias) bool { return !asked.covers(alias.Ref()) })
	for _, pin := range unused {
		changes = append(changes, Change{Name: name(pin), Old: pin.Digest})
	}
	for _, pin := range unusedItems {
		changes = append(changes, dropItem(f, pin))
	}
	// A repository that has lost its last chart needs a pin of its own.
	return append(changes, u.addItems(f)...), nil
}

// LeftOut names the stand-ins that were used and that the lock does not describe.
func (u Usage) LeftOut(f *lockfile.File) []string {
	names := []string{}
	for _, ref := range u.StandIns {
		if digest, _ := f.Lookup(ref); digest != ref.Digest {
			names = append(names, lockfile.Key(ref))
		}
	}
	return names
}
