package pinning

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/hermetic/report"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/project/lockfile"
	"github.com/kreg-dev/kreg/internal/upstream/git"
)

// maxQuoted is the size of the longest text that a change quotes.
const maxQuoted = 40

// addItems pins the items that have no pin, and widens the pins that say too little.
// Images come first: a name that is pinned as one is not missing.
func (u Usage) addItems(f *lockfile.File) []Change {
	var changes []Change
	isImage := map[string]bool{}
	for ref := range pinnedNames(f) {
		isImage[ref.String()] = true
	}
	hasChart := map[string]bool{}
	for _, item := range slices.Concat(f.SortedItems(), u.Items) {
		if item.Chart != "" {
			hasChart[item.Repository] = true
		}
	}
	isNeedless := func(item api.Item) bool {
		isBareRepository := item.Kind == api.KindChart && item.Chart == ""
		return isImage[item.Name] || (isBareRepository && hasChart[item.Repository])
	}

	for _, pin := range f.SortedItems() {
		if isNeedless(pin) {
			changes = append(changes, dropItem(f, pin))
		}
	}
	for _, used := range slices.DeleteFunc(slices.Clone(u.Items), isNeedless) {
		pin, pinned := f.Item(report.PinKey(f, used))
		if !pinned {
			changes = append(changes, addItem(f, used))
		} else if !report.Covers(pin, used) {
			changes = append(changes, addItem(f, widen(pin, used)))
		}
	}
	return changes
}

// widen returns a pin that covers used, and has the same content as before.
func widen(pin, used api.Item) api.Item {
	if used.Kind == api.KindGit {
		pin.Depth = used.Depth
		return pin
	}
	if used.Chart == "" { // A repository's index was pinned as a plain file.
		return used
	}
	pin.Kind = used.Kind
	pin.Repository = used.Repository
	pin.Chart = used.Chart
	pin.Version = used.Version
	pin.Latest = used.Latest
	pin.Series = used.Series
	return pin
}

func (u Usage) unusedItems(f *lockfile.File) []api.Item {
	used := map[string]bool{}
	for _, item := range u.Items {
		used[report.PinKey(f, item)] = true
	}
	return slices.DeleteFunc(f.SortedItems(), func(pin api.Item) bool { return used[pin.Key()] || u.askedKeys[pin.Key()] })
}

func addItem(f *lockfile.File, item api.Item) Change {
	f.SetItem(item)
	return Change{Kind: item.Kind, Name: item.Key(), New: lockfile.Content(item), Note: note(item)}
}

func dropItem(f *lockfile.File, pin api.Item) Change {
	delete(f.Items, pin.Key())
	return Change{Kind: pin.Kind, Name: pin.Key(), Old: lockfile.Content(pin), Note: note(pin)}
}

// moveItems leaves alone a pin that another kreg has changed since it was read.
func moveItems(f *lockfile.File, moves []ItemMove) []Change {
	var changes []Change
	for _, move := range moves {
		if pin, _ := f.Item(move.Old.Key()); pin != move.Old || move.Old == move.New {
			continue
		}
		change := dropItem(f, move.Old)
		if move.New.Kind == api.KindImage {
			ref, _ := imageref.FromString(move.New.Name) // Checked when the lock was read.
			f.Set(ref.WithDigest(move.New.Digest))
			change.New = move.New.Digest
		} else {
			added := addItem(f, move.New)
			change.New = added.New
			change.Note = movedNote(change.Note, added.Note)
		}
		changes = append(changes, change)
	}
	return changes
}

// note returns what a reviewer knows an item by, if that is not its hash.
func note(item api.Item) string {
	switch {
	case item.Chart != "":
		return item.Chart + " " + item.Version
	case item.Depth == git.FullDepth:
		return "all history"
	case item.Depth > 0:
		return fmt.Sprint("depth ", item.Depth)
	case item.Text != "" && len(item.Text) <= maxQuoted:
		return strconv.Quote(strings.TrimSpace(item.Text))
	}
	return item.From
}

func movedNote(before, after string) string {
	if before == "" || after == "" || before == after {
		return after
	}
	return before + " -> " + after
}
