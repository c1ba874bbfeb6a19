package lockfile

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/kreg-dev/kreg/internal/api"
)

// Item returns the pin of what was asked for under an [api.Item.Key].
func (f *File) Item(key string) (api.Item, bool) {
	pin, ok := f.Items[key]
	return pin, ok
}

// SetItem pins an item, in place of any with the same key.
func (f *File) SetItem(item api.Item) {
	if f.Items == nil {
		f.Items = map[string]api.Item{}
	}
	f.Items[item.Key()] = item
}

// SortedItems returns the pins of all that is not an image, in order.
func (f *File) SortedItems() []api.Item {
	return slices.SortedFunc(maps.Values(f.Items), compareItems)
}

// Len counts the pins of all kinds.
func (f *File) Len() int { return len(f.Images) + len(f.Aliases) + len(f.Items) }

// Content returns what an item's name stood for: a digest, a commit or "missing".
// A Helm repository that gave no chart, and the unpinned refs of a clone, are only "used".
func Content(item api.Item) string {
	if item.Kind == api.KindMissing {
		return "missing"
	}
	return cmp.Or(item.Commit, item.Digest, "used")
}

func compareItems(a, b api.Item) int {
	return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Ref, b.Ref), cmp.Compare(a.Accept, b.Accept))
}

// IsAddress tells the name of a file or a repository from an image's.
func IsAddress(name string) bool { return strings.Contains(name, "://") }

// SelectItems returns the pins that the user's names mean, or all with no names, and the names that mean none.
func (f *File) SelectItems(names []string) (selected []api.Item, others []string) {
	if len(names) == 0 {
		return f.SortedItems(), nil
	}
	return SelectItems(f.SortedItems(), names)
}

// SelectItems returns the items that the user's names mean, and the names that mean none. A name
// is an item's own, its Helm repository's, or for one ref URL#REF, such as https://example.com/app#main.
func SelectItems(items []api.Item, names []string) (selected []api.Item, others []string) {
	matched := map[string]bool{}
	for _, name := range names {
		matched[strings.TrimSuffix(name, "/")] = false
	}
	for _, item := range items {
		isSelected := false
		for _, spelling := range spellings(item) {
			if _, named := matched[spelling]; named {
				matched[spelling] = true
				isSelected = true
			}
		}
		if isSelected {
			selected = append(selected, item)
		}
	}
	isMatched := func(name string) bool { return matched[strings.TrimSuffix(name, "/")] }
	return selected, slices.DeleteFunc(slices.Clone(names), isMatched)
}

// spellings returns the names that a user may give for an item, with no slash at the end.
func spellings(item api.Item) []string {
	names := []string{strings.TrimSuffix(item.Name, "/")}
	if item.Repository != "" {
		names = append(names, item.Repository)
	}
	// HEAD moves with the branch that it names.
	for _, ref := range []string{item.Ref, item.Target} {
		if ref != "" {
			short := strings.TrimPrefix(strings.TrimPrefix(ref, "refs/heads/"), "refs/tags/")
			names = append(names, item.Name+"#"+ref, item.Name+"#"+short)
		}
	}
	return names
}
