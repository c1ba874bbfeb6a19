package control

import (
	"context"
	"slices"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/artifact"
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
			pins, dirs := c.projects.PinsExcept(prune.Forget)
			for dir, items := range c.projects.ItemsExcept(prune.Forget) {
				pins = append(pins, c.files.Pinned(dir, items)...)
				dirs = append(dirs, dir)
			}
			slices.Sort(dirs)
			kept = slices.Compact(dirs)
			return pins
		},
		Evicting: func(name store.Name) {
			if !artifact.IsReserved(name.Repo) {
				return
			}
			if item, ok := c.files.Describe(name); ok {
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
