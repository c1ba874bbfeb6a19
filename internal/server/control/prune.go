package control

import (
	"context"
	"maps"
	"slices"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/server/store"
)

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
