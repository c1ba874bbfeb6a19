package control

import (
	"context"
	"maps"
	"slices"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/server/store"
)

// prune frees what no name and no known project's pin refers to.
func (c *Control) prune(ctx context.Context, call *Call, prune api.Prune) (api.Pruned, error) {
	if prune.OlderThan < 0 || prune.MaxSize < 0 {
		return api.Pruned{}, invalidf("olderThan and maxSize cannot be negative")
	}
	var kept []string
	var evictedFiles []api.Item
	pruned, err := c.store.Prune(ctx, store.PruneOptions{
		DryRun:    prune.DryRun,
		OlderThan: prune.OlderThan,
		MaxSize:   prune.MaxSize,
		Pins: func() []store.Name {
			pinned := c.pinsExcept(prune.Forget)
			kept = pinned.dirs
			return pinned.names
		},
		Evicting: func(name store.Name) {
			if item, ok := c.files.Describe(store.Ref{Repo: name.Repo, Digest: name.Digest}); ok {
				item.Text = ""
				evictedFiles = append(evictedFiles, item)
			}
		},
	})
	if err != nil {
		return api.Pruned{}, err
	}
	if !prune.DryRun {
		c.log.Infof("pruned %d manifests and %d blobs, %d bytes", pruned.Manifests, pruned.Blobs, pruned.Freed)
		// Last, since on a full disk this needs the room.
		if err := c.projects.Forget(prune.Forget); err != nil {
			return api.Pruned{}, err
		}
	}
	return api.Pruned{
		DryRun:         prune.DryRun,
		Evicted:        describeImages(call.Project, slices.DeleteFunc(pruned.Evicted, isFile)),
		Files:          evictedFiles,
		Manifests:      pruned.Manifests,
		Blobs:          pruned.Blobs,
		FreedBytes:     pruned.Freed,
		SparedBytes:    pruned.Spared,
		RemainingBytes: pruned.Remaining,
		Projects:       append([]string{}, kept...),
	}, nil
}

// allPins are the pins of several projects, of images and of all else.
type allPins struct {
	names []store.Name
	// items say what the names that are not images stand for.
	items map[store.Ref]api.Item
	// dirs are the folders of the projects, sorted.
	dirs []string
}

func (c *Control) pinsExcept(except []string) allPins {
	all := allPins{items: map[store.Ref]api.Item{}}
	all.names, all.dirs = c.projects.PinsExcept(except)
	for dir, items := range c.projects.ItemsExcept(except) {
		maps.Copy(all.items, c.files.Pinned(dir, items))
		all.dirs = append(all.dirs, dir)
	}
	for ref := range all.items {
		all.names = append(all.names, store.Name{Repo: ref.Repo, Digest: ref.Digest, Origin: store.Pinned})
	}
	slices.Sort(all.dirs)
	all.dirs = slices.Compact(all.dirs)
	return all
}
