package gitremote

import (
	"errors"
	"slices"
	"strings"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/upstream/git"
)

// query is what a client says when it asks for refs. In version 0 it says nothing.
type query struct {
	version2 bool
	prefixes []string
}

// names returns the refs that the user named, as they were typed. git asks for
// each under every prefix that could complete it, of which this is the last.
func (q query) names() []string {
	var names []string
	for _, prefix := range q.prefixes {
		rest, isRemote := strings.CutPrefix(prefix, "refs/remotes/")
		name, isHead := strings.CutSuffix(rest, "/HEAD")
		if isRemote && isHead && slices.Contains(q.prefixes, "refs/tags/"+name) {
			names = append(names, name)
		}
	}
	return names
}

// resolve returns the refs that a name may mean.
func resolve(refs []git.Ref, name string) []git.Ref {
	meanings := []string{name, "refs/" + name, "refs/tags/" + name, "refs/heads/" + name}
	return filter(refs, func(ref git.Ref) bool { return slices.Contains(meanings, ref.Name) })
}

// named returns the refs that the user named.
func (q query) named(refs []git.Ref) []git.Ref {
	var named []git.Ref
	for _, name := range q.names() {
		named = append(named, resolve(refs, name)...)
	}
	return named
}

// lacking returns a name that none of refs has, or "".
func (q query) lacking(refs []git.Ref) string {
	for _, name := range q.names() {
		if len(resolve(refs, name)) == 0 {
			return name
		}
	}
	return ""
}

// answeredBy reports whether the user named refs, and all of them are among these.
func (q query) answeredBy(refs []git.Ref) bool {
	return len(q.names()) > 0 && q.lacking(refs) == ""
}

// list returns the refs that a client sees, and notes that it saw them.
func (repo *repository) list(q query) ([]git.Ref, error) {
	others, err := repo.unpinnedRefs(q)
	if err != nil {
		return nil, err
	}
	refs := git.Overlay(others, git.RefsOf(repo.pins))
	refs = slices.DeleteFunc(refs, func(ref git.Ref) bool { return !ref.Matches(q.prefixes) })
	if name := q.lacking(refs); name != "" && repo.request.Offline() {
		return nil, repo.request.Refuse(repo.item(git.Ref{Name: name}, 0))
	}
	listingsOf(repo.request).add(repo, q, refs)
	return refs, nil
}

// unpinnedRefs returns what is listed besides the pins.
func (repo *repository) unpinnedRefs(q query) ([]git.Ref, error) {
	if q.answeredBy(git.RefsOf(repo.pins)) {
		return nil, nil
	}
	if repo.request.Offline() {
		return repo.storedRefs(q)
	}
	refs, err := repo.remote.List(repo.request.Context(), q.prefixes)
	if err == nil {
		repo.contacted = true
		return refs, nil
	}
	// Pins outlive their server, but cannot say that it lacks a ref.
	_, login := errors.AsType[*git.LoginError](err)
	if login || len(repo.pins) == 0 || len(q.names()) > 0 {
		return nil, repo.fail(git.Ref{}, err)
	}
	return repo.storedRefs(q)
}

// storedRefs returns the refs that are known with no server. Those that were
// used but not locked stay out of a locked repository, unless the user names them.
func (repo *repository) storedRefs(q query) ([]git.Ref, error) {
	if err := repo.check(); err != nil {
		return nil, err
	}
	recorded := repo.recorded()
	repo.remote.Private = repo.remote.Private || anyPrivate(recorded)
	known := recorded
	used := git.RefsOf(recorded)
	if len(repo.pins) > 0 {
		known = repo.pins
		used = q.named(used)
	}
	var others []git.Ref
	for _, item := range filter(known, isOthers) {
		refs, err := repo.storedOthers(item)
		if err != nil {
			return nil, repo.request.Refuse(item)
		}
		others = git.Overlay(others, refs)
	}
	return git.Overlay(others, used), nil
}

func isOthers(item api.Item) bool {
	return item.Ref == git.Others
}

func (repo *repository) storedOthers(item api.Item) ([]git.Ref, error) {
	stored, err := repo.openBundle(item)
	if err != nil {
		return nil, err
	}
	defer stored.Close()
	return stored.Refs, nil
}
