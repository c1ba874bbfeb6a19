package control

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/server/store"
)

// Remove takes one layer off each name: its stand-in if it has one, and otherwise its cached image.
func (c *Control) Remove(ctx context.Context, removal api.Removal) ([]api.Removed, error) {
	names, err := c.namesToRemove(ctx, removal)
	if err != nil {
		return nil, err
	}
	all := []api.Removed{}
	for _, name := range names {
		removed, err := c.remove(name)
		if errors.Is(err, store.ErrNotFound) {
			continue // with an earlier name's manifest, or by another request
		}
		if err != nil {
			return nil, err
		}
		for _, name := range removed {
			now, err := c.resolveStored(name)
			if err != nil {
				return nil, err
			}
			all = append(all, api.Removed{Name: describeName(name), Now: now})
		}
	}
	return all, nil
}

// namesToRemove returns each name once, so that none loses more than one layer.
func (c *Control) namesToRemove(ctx context.Context, removal api.Removal) ([]store.Name, error) {
	var names []store.Name
	seen := map[store.Name]bool{}
	add := func(name store.Name) {
		if !seen[name] {
			seen[name], names = true, append(names, name)
		}
	}
	var missing []error
	for _, text := range removal.Names {
		name, err := parseName(text, "")
		if err != nil {
			return nil, err
		}
		if name.Tag == "" && name.Digest == "" {
			return nil, invalidf("%s needs a tag or a digest", name)
		}
		if err := c.checkRemovable(text, name); err == nil {
			add(name)
		} else if !removal.IgnoreMissing {
			missing = append(missing, err)
		}
	}
	if len(missing) > 0 {
		return nil, refusal{http.StatusNotFound, fmt.Errorf("nothing was removed: %w", errors.Join(missing...))}
	}
	if removal.StandIns {
		standIns, err := c.store.StandIns(ctx)
		if err != nil {
			return nil, err
		}
		for _, name := range standIns {
			add(store.Name{Repo: name.Repo, Tag: name.Tag})
		}
	}
	return names, nil
}

func (c *Control) checkRemovable(text string, name store.Name) error {
	if name.Digest != "" {
		if _, err := c.store.Manifest(store.Ref{Repo: name.Repo, Digest: name.Digest}); !errors.Is(err, store.ErrNotFound) {
			return nil
		}
	} else if tag, err := c.store.Tag(name.Repo, name.Tag); err != nil || tag != (store.Tag{}) {
		return nil
	} else if c.cache.Pin(name.Repo, name.Tag) != "" {
		return fmt.Errorf("%s is only a pin; take it out of kreg.lock and run `kreg up`", text)
	}
	return fmt.Errorf("%s is not stored; `kreg images` lists what is", text)
}

func (c *Control) remove(name store.Name) ([]store.Name, error) {
	if name.Digest == "" {
		removed, err := c.store.Untag(name.Repo, name.Tag)
		return []store.Name{removed}, err
	}
	ref := store.Ref{Repo: name.Repo, Digest: name.Digest}
	untagged := store.Name{Repo: name.Repo, Digest: name.Digest}
	if m, err := c.store.Manifest(ref); err == nil && !m.Pushed() && imageref.IsUpstream(name.Repo) {
		untagged.Origin = store.Cached
	}
	tags, err := c.store.DeleteManifest(ref)
	if len(tags) == 0 {
		return []store.Name{untagged}, err
	}
	return tags, err
}

// resolveStored returns what a tag gives without asking an upstream, or nil.
func (c *Control) resolveStored(name store.Name) (*api.Name, error) {
	if name.Tag == "" {
		return nil, nil
	}
	tag, err := c.store.Tag(name.Repo, name.Tag)
	switch pin := c.cache.Pin(name.Repo, name.Tag); {
	case tag.Pushed != "":
		name.Digest, name.Origin = tag.Pushed, store.Pushed
	case pin != "":
		name.Digest, name.Origin = pin, store.Pinned
	case tag.Cached != "":
		name.Digest, name.Origin = tag.Cached, store.Cached
	default:
		return nil, err
	}
	return new(describeName(name)), err
}
