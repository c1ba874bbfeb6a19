package git

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/upstream"
	"github.com/kreg-dev/kreg/internal/upstream/fetch"
)

// FullDepth is the depth of a commit's whole history.
const FullDepth = -1

// Deeper reports whether depth a takes more history than depth b.
func Deeper(a, b int) bool {
	return b != FullDepth && (a == FullDepth || a > b)
}

// RefOf returns the ref that an item pins.
func RefOf(item api.Item) Ref {
	return Ref{Name: item.Ref, Commit: item.Commit, Tag: item.Tag, Target: item.Target}
}

// RefsOf returns the refs that items pin.
func RefsOf(items []api.Item) []Ref {
	var refs []Ref
	for _, item := range items {
		refs = append(refs, RefOf(item))
	}
	return refs
}

// Item returns the pin of the ref in a repository.
func (r Ref) Item(repository string, depth int, private bool) api.Item {
	return api.Item{
		Kind:    api.KindGit,
		Name:    repository,
		Private: private,
		Ref:     r.Name,
		Commit:  r.Commit,
		Tag:     r.Tag,
		Target:  r.Target,
		Depth:   depth,
	}
}

// Key returns the key of the bundle that a pin needs, or "" if the pin is all there is.
func Key(pin api.Item) string {
	if pin.Depth == 0 && pin.Ref != Others {
		return ""
	}
	return fmt.Sprintf("git %s %s depth %d", pin.Name, cmp.Or(RefOf(pin).ID(), Others), pin.Depth)
}

// Files returns the entries by which pins find the bundle that they share.
func Files(pins []api.Item) []api.StoredFile {
	var files []api.StoredFile
	for _, pin := range pins {
		key := Key(pin)
		if !slices.ContainsFunc(files, func(file api.StoredFile) bool { return file.Key == key }) {
			files = append(files, api.StoredFile{Key: key, Item: pin})
		}
	}
	return files
}

// Need is one bundle that a lock calls for.
type Need struct {
	Repository string
	Depth      int
	// pins are all of the repository's, whatever their depth.
	pins []api.Item
}

// Needs returns a bundle for each depth at which a repository is pinned. It
// ignores pins of other kinds.
func Needs(pins []api.Item) []Need {
	byRepository := map[string][]api.Item{}
	for _, pin := range pins {
		if pin.Kind == api.KindGit {
			byRepository[pin.Name] = append(byRepository[pin.Name], pin)
		}
	}
	var needs []Need
	for _, repository := range slices.Sorted(maps.Keys(byRepository)) {
		depths := map[int]bool{}
		for _, pin := range byRepository[repository] {
			if Key(pin) != "" {
				depths[pin.Depth] = true
			}
		}
		for _, depth := range slices.Sorted(maps.Keys(depths)) {
			needs = append(needs, Need{Repository: repository, Depth: depth, pins: byRepository[repository]})
		}
	}
	return needs
}

// Files returns the entries that the store has once the need is met.
func (n Need) Files() []api.StoredFile {
	elsewhere := func(pin api.Item) bool { return pin.Depth != n.Depth || Key(pin) == "" }
	return Files(slices.DeleteFunc(slices.Clone(n.pins), elsewhere))
}

// PutFunc stores a file, as the daemon's client does.
type PutFunc func(context.Context, api.StoredFile, io.Reader) (api.Item, error)

// Pull fetches the bundle by the pinned commits, verifies it, and stores it.
func (n Need) Pull(ctx context.Context, client *fetch.Client, put PutFunc) error {
	remote := &Remote{URL: n.Repository, Do: client.Do}
	refs, err := n.refs(ctx, remote)
	if err != nil {
		return fmt.Errorf("listing the refs of %s: %w", n.Repository, err)
	}
	file, err := os.CreateTemp("", "kreg-git-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	if err := remote.Download(ctx, file, refs, n.Depth); err != nil {
		return fmt.Errorf("fetching the pinned commits of %s: %w", n.Repository, err)
	}
	for _, entry := range n.Files() {
		if _, err := put(ctx, entry, io.NewSectionReader(file, 0, api.MaxFileSize+1)); err != nil {
			return err
		}
	}
	return nil
}

// refs includes those that are pinned deeper, since one command may ask for them
// together with the rest, and is answered from one bundle.
func (n Need) refs(ctx context.Context, remote *Remote) ([]Ref, error) {
	var refs []Ref
	for _, pin := range n.pins {
		if Deeper(n.Depth, pin.Depth) {
			continue
		}
		if pin.Ref != Others {
			refs = append(refs, RefOf(pin))
			continue
		}
		others, err := remote.List(ctx, clonePrefixes())
		if err != nil {
			return nil, err
		}
		refs = append(refs, Overlay(others, RefsOf(n.pins))...)
	}
	return refs, nil
}

// Current returns the pin as its ref is now. A pin that names no one ref is
// returned as it is.
func Current(ctx context.Context, client *fetch.Client, pin api.Item) (api.Item, error) {
	if pin.Ref == Others || IsID(pin.Ref) {
		return pin, nil
	}
	remote := &Remote{URL: pin.Name, Do: client.Do}
	refs, err := remote.List(ctx, []string{pin.Ref})
	if err != nil {
		return api.Item{}, fmt.Errorf("listing the refs of %s: %w", pin.Name, err)
	}
	for _, ref := range refs {
		if ref.Name == pin.Ref {
			return ref.Item(pin.Name, pin.Depth, pin.Private || remote.Private), nil
		}
	}
	return api.Item{}, fmt.Errorf("%s of %s: %w", pin.Ref, pin.Name, upstream.ErrNotFound)
}

// Verify reports whether the server still gives what Pull would ask of it for
// a pin. It downloads the one commit, and none of its history.
func Verify(ctx context.Context, client *fetch.Client, pin api.Item) error {
	if Key(pin) == "" {
		return nil
	}
	remote := &Remote{URL: pin.Name, Do: client.Do}
	if pin.Ref == Others {
		return remote.Check(ctx)
	}
	if err := remote.copyPack(ctx, io.Discard, []string{RefOf(pin).ID()}, 1); err != nil {
		return fmt.Errorf("fetching %s from %s: %w", pin.Commit, pin.Name, err)
	}
	return nil
}
