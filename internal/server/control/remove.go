package control

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/server/projects"
	"github.com/kreg-dev/kreg/internal/server/store"
)

// remove takes one layer off each name: its stand-in if it has one, and otherwise its cached images.
func (c *Control) remove(ctx context.Context, call *Call, removal api.Removal) ([]api.Removed, error) {
	names, err := c.namesToRemove(ctx, call, removal)
	if err != nil {
		return nil, err
	}
	all := []api.Removed{}
	for _, name := range names {
		removed, err := c.removeName(name)
		if errors.Is(err, store.ErrNotFound) {
			continue // with an earlier name's manifest, or by another request
		}
		if err != nil {
			return nil, err
		}
		rows, err := c.describeRemoved(call.Project, removed)
		if err != nil {
			return nil, err
		}
		all = append(all, rows...)
	}
	return all, nil
}

// namesToRemove returns each name once, so that none loses more than one layer.
func (c *Control) namesToRemove(ctx context.Context, call *Call, removal api.Removal) ([]store.Name, error) {
	var names []store.Name
	var missing []error
	for _, text := range removal.Names {
		name, err := store.ParseNameAndDigest(text, "")
		if err != nil {
			return nil, invalidf("%w", err)
		}
		if name.Tag == "" && name.Digest == "" {
			return nil, invalidf("%s needs a tag or a digest", name)
		}
		if c.isMissing(name) {
			missing = append(missing, explainMissing(call.Project, text, name))
		} else {
			names = append(names, name)
		}
	}
	if len(missing) > 0 && !removal.IgnoreMissing {
		return nil, requestError{http.StatusNotFound, fmt.Errorf("nothing was removed: %w", errors.Join(missing...))}
	}

	if removal.StandIns {
		standIns, err := c.store.StandIns(ctx)
		if err != nil {
			return nil, err
		}
		for _, name := range standIns {
			names = append(names, store.Name{Repo: name.Repo, Tag: name.Tag})
		}
	}
	seen := map[store.Name]bool{}
	return slices.DeleteFunc(names, func(name store.Name) bool {
		repeated := seen[name]
		seen[name] = true
		return repeated
	}), nil
}

// isMissing leaves a name that cannot be read to its removal, which says why.
func (c *Control) isMissing(name store.Name) bool {
	if name.Digest != "" {
		_, err := c.store.Manifest(store.Ref{Repo: name.Repo, Digest: name.Digest})
		return errors.Is(err, store.ErrNotFound)
	}
	tag, err := c.store.Tag(name.Repo, name.Tag)
	return err == nil && !tag.Exists()
}

func explainMissing(project projects.Project, text string, name store.Name) error {
	if name.Digest == "" && project.Pins.Digest(name.Repo, name.Tag) != "" {
		return fmt.Errorf("%s is only a pin; take it out of kreg.lock and run `kreg up`", text)
	}
	return fmt.Errorf("%s is not stored; `kreg images` lists what is", text)
}

func (c *Control) removeName(name store.Name) ([]store.Name, error) {
	if name.Digest == "" {
		return c.store.Untag(name.Repo, name.Tag)
	}
	ref := store.Ref{Repo: name.Repo, Digest: name.Digest}
	untagged := store.Name{Repo: name.Repo, Digest: name.Digest}
	if m, err := c.store.Manifest(ref); err == nil && !m.Pushed() && imageref.IsUpstream(name.Repo) {
		untagged.Origin = store.Cached
	}
	tags, err := c.store.DeleteManifest(ref)
	if err != nil {
		return nil, err
	}
	if len(tags) == 0 {
		return []store.Name{untagged}, nil
	}
	return tags, nil
}

// describeRemoved has one row for a cached tag that several mirrors agreed on.
func (c *Control) describeRemoved(project projects.Project, names []store.Name) ([]api.Removed, error) {
	var rows []api.Removed
	seen := map[api.Name]bool{}
	for _, name := range names {
		described := describeName(name)
		if seen[described] {
			continue
		}
		seen[described] = true
		now, err := c.resolveStored(project, name)
		if err != nil {
			return nil, err
		}
		rows = append(rows, api.Removed{Name: described, Now: now})
	}
	return rows, nil
}

// resolveStored returns what a tag gives without asking an upstream, or nil.
func (c *Control) resolveStored(project projects.Project, name store.Name) (*api.Name, error) {
	if name.Tag == "" {
		return nil, nil
	}
	tag, err := c.store.Tag(name.Repo, name.Tag)
	if err != nil {
		return nil, err
	}
	name.Digest, name.Origin = project.Stored(name.Repo, name.Tag, tag)
	if name.Digest == "" {
		return nil, nil
	}
	return new(describeName(name)), nil
}
