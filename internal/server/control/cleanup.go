package control

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/kreg-dev/kreg/internal/api"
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
	if m, err := c.store.Manifest(ref); err == nil && !m.Pushed() && isUpstream(name) {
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

// Prune frees what no name and no known project's pin refers to.
func (c *Control) Prune(ctx context.Context, prune api.Prune) (api.Pruned, error) {
	if prune.OlderThan < 0 || prune.MaxSize < 0 {
		return api.Pruned{}, invalidf("olderThan and maxSize cannot be negative")
	}
	kept, err := c.forget(prune.Forget, prune.DryRun)
	if err != nil {
		return api.Pruned{}, err
	}
	pins, err := parsePins(slices.Concat(slices.Collect(maps.Values(kept))...))
	if err != nil {
		return api.Pruned{}, err
	}
	pruned, err := c.store.Prune(ctx, store.PruneOptions{DryRun: prune.DryRun, OlderThan: prune.OlderThan, MaxSize: prune.MaxSize, Pins: pins})
	if err != nil {
		return api.Pruned{}, err
	}
	result := api.Pruned{
		DryRun:         prune.DryRun,
		Evicted:        make([]api.Image, len(pruned.Evicted)),
		Manifests:      pruned.Manifests,
		Blobs:          pruned.Blobs,
		FreedBytes:     pruned.Freed,
		SparedBytes:    pruned.Spared,
		RemainingBytes: pruned.Remaining,
		Projects:       append([]string{}, slices.Sorted(maps.Keys(kept))...),
	}
	for i, image := range pruned.Evicted {
		result.Evicted[i] = describeImage(image)
	}
	if !prune.DryRun {
		c.log.Infof("pruned %d manifests and %d blobs, %d bytes", pruned.Manifests, pruned.Blobs, pruned.Freed)
	}
	return result, nil
}

// forget drops projects, unless this is a dry run, and returns the pins of the rest.
func (c *Control) forget(dirs []string, dryRun bool) (map[string][]api.Pin, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	next := projects{Served: c.projects.Served, Pins: maps.Clone(c.projects.Pins)}
	for _, dir := range dirs {
		if delete(next.Pins, dir); dir == next.Served {
			next.Served = ""
		}
	}
	if len(dirs) == 0 || dryRun {
		return next.Pins, nil
	}
	return next.Pins, c.saveProjects(next)
}
