package report

import (
	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/project/lockfile"
	"github.com/kreg-dev/kreg/internal/upstream/git"
	"github.com/kreg-dev/kreg/internal/upstream/helmrepo"
)

const notFoundAdvice = "if the tests expect that, pin it with `kreg lock`, or list it under expectMissing in kreg.yaml"

// itemFault says why a row that is not an image's fails a check, or returns "".
func (j Judge) itemFault(pull api.Pull) string {
	pin, pinned := j.Lock.Item(Requested(pull))
	isLocked := pinned && pull.Item != nil && Covers(pin, *pull.Item)
	switch {
	case pull.Kind == api.KindLive:
		return "is live, so it cannot be replayed: " + pull.Reason
	case pull.Source == api.Failed:
		return "needed the network, and failed: " + pull.Reason
	case pull.Source == api.Refused && isLocked:
		return "was refused offline; fetch it with `kreg pull`, or bring it with `kreg import`"
	case pull.Source == api.Refused && pull.Kind == api.KindModule:
		return "was refused offline; run the tests online once, or bring the modules with `kreg import`"
	case pull.Source == api.Refused:
		return "was refused offline, and is not locked; run the tests online on this architecture, and then `kreg lock`"
	case pull.Source == api.FromNetwork && pull.Kind == api.KindMissing:
		return "was asked of the network, which did not have it; " + notFoundAdvice
	case pull.Source == api.FromNetwork:
		return "came from the network; pin it with `kreg lock`, and run `kreg pull` before the tests"
	}
	return ""
}

// Covers reports whether the pin of an item's key says all that a replay of it needs:
// enough history for a ref, and for a chart its place in a repository.
func Covers(pin, used api.Item) bool {
	if used.Kind == api.KindChart && pin.Kind == api.KindFile {
		return false
	}
	return !git.Deeper(used.Depth, pin.Depth)
}

// PinKey returns the key of the pin that stands for an item. That is its own, unless it is
// the newest chart of its day, whose pin has since moved to a later version.
func PinKey(lock *lockfile.File, item api.Item) string {
	key := item.Key()
	if _, pinned := lock.Item(key); pinned || !item.Latest {
		return key
	}
	version := item.Version
	for _, pin := range lock.Items {
		isSameChart := pin.Repository == item.Repository && pin.Chart == item.Chart
		if isSameChart && pin.Latest && helmrepo.Newer(pin.Version, version) {
			key = pin.Key()
			version = pin.Version
		}
	}
	return key
}

// notFoundImages returns the names of the images that failed because their upstream lacks them.
func notFoundImages(pulls []api.Pull) map[string]bool {
	failed := map[string]bool{}
	for _, pull := range pulls {
		if pull.IsImage() && pull.Source == api.Failed {
			failed[Requested(pull)] = true
		}
	}
	notFound := map[string]bool{}
	for _, pull := range pulls {
		if pull.Kind == api.KindMissing && failed[pull.Name] {
			notFound[pull.Name] = true
		}
	}
	return notFound
}
