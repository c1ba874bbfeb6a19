package gitremote

import (
	"context"
	"errors"
	"slices"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/server/gateway"
	"github.com/kreg-dev/kreg/internal/upstream/fetch"
	"github.com/kreg-dev/kreg/internal/upstream/git"
)

// maxPinned is how many refs one command may add to kreg.lock. Past it, one pin
// of [git.Others] stands for them.
const maxPinned = 16

// repository is a repository as one request sees it.
type repository struct {
	protocol *Protocol
	request  *gateway.Request
	remote   *git.Remote
	pins     []api.Item
	// contacted says that the answer came from the server.
	contacted bool
}

func (p *Protocol) open(r *gateway.Request, address string) *repository {
	send := func(_ context.Context, request fetch.Request) (*fetch.Response, error) { return r.Send(request) }
	repo := &repository{
		protocol: p,
		request:  r,
		remote:   &git.Remote{URL: address, Header: r.Forwarded(), Do: send},
	}
	repo.pins = repo.own(r.Pins())
	repo.remote.Private = anyPrivate(repo.pins)
	return repo
}

func anyPrivate(items []api.Item) bool {
	return slices.ContainsFunc(items, func(item api.Item) bool { return item.Private })
}

// own returns the items that are refs of this repository.
func (repo *repository) own(items []api.Item) []api.Item {
	return filter(items, func(item api.Item) bool { return item.Kind == api.KindGit && item.Name == repo.remote.URL })
}

func filter[T any](all []T, keep func(T) bool) []T {
	var kept []T
	for _, one := range all {
		if keep(one) {
			kept = append(kept, one)
		}
	}
	return kept
}

// recorded returns the refs that the project has used, locked or not.
func (repo *repository) recorded() []api.Item {
	return repo.own(repo.request.Used(api.KindGit))
}

func (repo *repository) item(ref git.Ref, depth int) api.Item {
	return ref.Item(repo.remote.URL, depth, repo.remote.Private)
}

// check reports whether the repository can be read, from the store or the server.
func (repo *repository) check() error {
	if len(repo.pins) > 0 {
		return nil
	}
	if !repo.request.Offline() {
		return repo.fail(git.Ref{}, repo.remote.Check(repo.request.Context()))
	}
	if len(repo.recorded()) == 0 {
		return repo.request.Refuse(repo.item(git.Ref{}, 0))
	}
	return nil
}

// fail records an error, unless it is one that the client or another protocol will deal with.
func (repo *repository) fail(ref git.Ref, err error) error {
	if _, login := errors.AsType[*git.LoginError](err); login || err == nil || isFile(err) {
		return err
	}
	return repo.request.Fail(repo.item(ref, 0), err)
}

// itemsFor returns the pins that stand for refs, which one command used.
func (repo *repository) itemsFor(refs []git.Ref, depth int) []api.Item {
	if len(refs) > maxPinned {
		refs = append(filter(refs, repo.keepsOwnPin(refs)), git.Ref{Name: git.Others})
	}
	var items []api.Item
	for _, ref := range refs {
		items = append(items, repo.item(ref, depth))
	}
	return items
}

// keepsOwnPin picks from too many refs the default branch, and those with a pin already.
func (repo *repository) keepsOwnPin(refs []git.Ref) func(git.Ref) bool {
	head := find(refs, git.Head)
	pinned := git.RefsOf(repo.pins)
	return func(ref git.Ref) bool {
		return ref == head || ref.Name == head.Target || git.IsID(ref.Name) || find(pinned, ref.Name).Name != ""
	}
}

// find returns the zero Ref if none has that name.
func find(refs []git.Ref, name string) git.Ref {
	for _, ref := range refs {
		if ref.Name == name {
			return ref
		}
	}
	return git.Ref{}
}

func (repo *repository) record(items []api.Item) {
	for _, item := range items {
		_, pinned := repo.request.Pin(item.Key())
		switch {
		case repo.contacted:
			repo.request.Record(item, api.FromNetwork)
		case pinned:
			repo.request.Record(item, api.FromPin)
		default:
			repo.request.Record(item, api.FromCache)
		}
	}
}
