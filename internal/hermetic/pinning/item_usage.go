package pinning

import (
	"maps"
	"slices"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/hermetic/report"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/project/lockfile"
	"github.com/kreg-dev/kreg/internal/upstream/git"
)

// observeItems reads the rows that are not images'. The images must be known.
func (u *Usage) observeItems(pulls []api.Pull) {
	u.askedKeys = map[string]bool{}
	served := map[string]api.Item{}
	unserved := map[string]api.Item{}
	live := map[string]api.Pull{}
	for _, pull := range slices.SortedStableFunc(slices.Values(pulls), byTime) {
		if pull.Item == nil || pull.Kind == api.KindModule || pull.Source == api.Expected {
			continue
		}
		key := pull.Item.Key()
		u.askedKeys[key] = true
		switch {
		case pull.Kind == api.KindLive:
			live[pull.Name] = pull
		case report.Served(pull):
			served[key] = combine(served[key], *pull.Item)
		default:
			unserved[key] = *pull.Item
		}
	}

	for _, ref := range u.Images {
		delete(served, lockfile.Key(ref)) // It was missing for a while only.
	}
	u.Unserved = slices.DeleteFunc(u.Unserved, func(ref imageref.Ref) bool {
		return served[lockfile.Key(ref)].Kind == api.KindMissing
	})
	maps.DeleteFunc(unserved, func(key string, _ api.Item) bool { return served[key] != api.Item{} })
	maps.DeleteFunc(served, func(_ string, item api.Item) bool { return live[item.Name].Kind == api.KindLive })
	u.Items = inKeyOrder(served)
	u.UnservedItems = inKeyOrder(unserved)
	u.Live = inKeyOrder(live)
}

// combine returns the later answer for a key, with what the earlier use needed as well.
func combine(earlier, later api.Item) api.Item {
	if earlier.Kind == api.KindChart && later.Kind == api.KindFile && earlier.Digest == later.Digest {
		return earlier
	}
	if later.Kind == api.KindGit && git.Deeper(earlier.Depth, later.Depth) {
		later.Depth = earlier.Depth
	}
	return later
}

func inKeyOrder[T any](byKey map[string]T) []T {
	var values []T
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		values = append(values, byKey[key])
	}
	return values
}
