package gitremote

import (
	"bytes"
	"slices"
	"sync"

	"github.com/kreg-dev/kreg/internal/server/gateway"
	"github.com/kreg-dev/kreg/internal/upstream/git"
	"github.com/kreg-dev/kreg/internal/upstream/git/pktline"
)

// maxListings bounds a run's memory. A listing that is pushed out counts as used whole.
const maxListings = 64

// listing is the refs that one client was shown.
type listing struct {
	query
	repo    *repository
	refs    []git.Ref
	fetched bool
}

// listings are those of a run. git ls-remote and the start of a fetch send the same
// request, so what was used of a listing shows only when a fetch follows on the
// same connection, or the run ends without one.
type listings struct {
	mutex sync.Mutex
	open  []*listing
}

type listingsKey struct{}

func listingsOf(r *gateway.Request) *listings {
	value, existed := r.Memo().LoadOrStore(listingsKey{}, &listings{})
	all := value.(*listings)
	if !existed {
		r.AtEnd(func(last *gateway.Request) { all.settle(last, 0) })
	}
	return all
}

func (l *listings) add(repo *repository, q query, refs []git.Ref) {
	// A host may list a ref for each pull request that it ever had.
	if len(refs) > maxPinned {
		named := q.named(refs)
		refs = filter(refs, func(ref git.Ref) bool { return ref.Cloned() || slices.Contains(named, ref) })
	}
	l.mutex.Lock()
	l.open = append(l.open, &listing{query: q, repo: repo, refs: refs})
	l.mutex.Unlock()
	l.settle(repo.request, maxListings)
}

// claim returns the listing that a fetch follows, which is empty if there was none.
func (l *listings) claim(repo *repository) listing {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for _, shown := range slices.Backward(l.open) {
		if shown.repo.request.RemoteAddr == repo.request.RemoteAddr && shown.repo.remote.URL == repo.remote.URL {
			shown.fetched = true
			return *shown
		}
	}
	return listing{repo: repo}
}

// settle records all but the newest listings, where no fetch has followed them.
// Their own requests have ended, so it works through a live one.
func (l *listings) settle(live *gateway.Request, keep int) {
	l.mutex.Lock()
	count := max(len(l.open)-keep, 0)
	oldest := slices.Clone(l.open[:count])
	l.open = slices.Delete(l.open, 0, count)
	l.mutex.Unlock()

	for _, shown := range oldest {
		if shown.fetched {
			continue
		}
		used := shown.refs
		if len(shown.names()) > 0 {
			used = shown.named(shown.refs)
		}
		repo := *shown.repo
		repo.request = live
		repo.recordListed(used)
	}
}

// wanted returns the refs that a fetch of these objects is for.
func (l listing) wanted(wants []string) []git.Ref {
	candidates := l.refs
	if l.version2 && len(l.prefixes) == 0 {
		// git asks for every ref when it was given only IDs, and when it comes back for annotated tags.
		candidates = filter(l.refs, func(ref git.Ref) bool { return ref.Tag != "" })
	}
	named := byID(l.named(candidates))
	listed := byID(candidates)
	var refs []git.Ref
	for _, want := range slices.Compact(slices.Sorted(slices.Values(wants))) {
		switch {
		case len(named[want]) > 0:
			refs = append(refs, named[want]...)
		case len(listed[want]) > 0:
			refs = append(refs, listed[want]...)
		default:
			refs = append(refs, git.Ref{Name: want, Commit: want})
		}
	}
	// HEAD and its branch must move together.
	head := find(refs, git.Head)
	if head.Target != "" && find(refs, head.Target).Name == "" {
		refs = append(refs, git.Ref{Name: head.Target, Commit: head.Commit})
	}
	return refs
}

func byID(refs []git.Ref) map[string][]git.Ref {
	grouped := map[string][]git.Ref{}
	for _, ref := range refs {
		grouped[ref.ID()] = append(grouped[ref.ID()], ref)
	}
	return grouped
}

// recordListed records refs whose objects no client asked for.
func (repo *repository) recordListed(refs []git.Ref) {
	items := repo.itemsFor(refs, 0)
	for _, others := range filter(items, isOthers) {
		earlier, _ := repo.storedOthers(others) // there may be none
		var bundle bytes.Buffer
		packets := pktline.NewWriter(&bundle)
		git.WriteRefs(packets, git.Overlay(earlier, refs))
		packets.Close()
		if _, err := repo.request.Store(git.Key(others), others, &bundle); err != nil {
			_ = repo.request.Fail(others, err) // the client has its answer already
			return
		}
	}
	repo.record(items)
}
