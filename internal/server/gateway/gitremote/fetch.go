package gitremote

import (
	"net/http"
	"slices"

	"github.com/kreg-dev/kreg/internal/upstream/git"
)

// fetch sends a pack, and records the refs that it was for.
func (repo *repository) fetch(w http.ResponseWriter, cmd command) error {
	shown := listingsOf(repo.request).claim(repo)
	wanted := shown.wanted(cmd.wants)
	stored, err := repo.bundleFor(wanted, cmd.depth)
	if err != nil {
		return err
	}
	defer stored.Close()

	// git takes the tags that point into what it fetched without asking for them.
	var tags []git.Ref
	if cmd.includeTag {
		isWanted := setOf(wanted)
		tags = filter(shown.refs, func(ref git.Ref) bool { return ref.IsTag() && !isWanted[ref] })
	}
	history, err := stored.extent(cmd, wanted, len(tags) > 0)
	if err != nil {
		return repo.fail(wanted[0], err)
	}
	sent := setOf(slices.Concat(history.boundary, history.inner))
	followed := filter(tags, func(tag git.Ref) bool { return sent[tag.Commit] })
	upToDate := filter(shown.named(shown.refs), func(ref git.Ref) bool { return !slices.Contains(wanted, ref) })
	repo.record(repo.itemsFor(wanted, stored.depth))
	repo.recordListed(slices.Concat(followed, upToDate))

	write := writeResultVersion0
	if cmd.version2 {
		write = writeResultVersion2
	}
	packets := respond(w, git.ResultType)
	if err := write(packets, cmd, history, stored.Pack()); err != nil {
		// Part of the pack is out, so only a broken connection can tell the client.
		panic(http.ErrAbortHandler)
	}
	return packets.Close()
}

func setOf[T comparable](values []T) map[T]bool {
	set := make(map[T]bool, len(values))
	for _, value := range values {
		set[value] = true
	}
	return set
}

// extent reads the pack only if it must, and is empty if nothing depends on it.
func (b *storedBundle) extent(cmd command, wanted []git.Ref, followsTags bool) (extent, error) {
	// An object that is wanted by its ID may be a tag, whose commit only the pack knows.
	byName := !slices.ContainsFunc(wanted, func(ref git.Ref) bool { return git.IsID(ref.Name) })
	if cmd.depth == 1 && byName {
		var tips []string
		for _, ref := range wanted {
			tips = append(tips, ref.Commit)
		}
		slices.Sort(tips)
		return extent{boundary: slices.Compact(tips)}, nil
	}
	if !cmd.deepen && !followsTags {
		return extent{}, nil
	}
	history, err := b.History()
	if err != nil {
		return extent{}, err
	}
	boundary, inner := history.Walk(cmd.wants, cmd.depth)
	return extent{boundary: boundary, inner: inner}, nil
}
