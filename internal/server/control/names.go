package control

import (
	"context"
	"errors"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/artifact"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/server/projects"
	"github.com/kreg-dev/kreg/internal/server/store"
)

// maxWarnings keeps the header of an answer within what clients read.
const maxWarnings = 20

// setNames points all of the names at stored manifests, or none.
func (c *Control) setNames(_ context.Context, call *Call, names []api.Name) error {
	var tags []store.Name
	for _, sent := range names {
		name, err := parseName(call.Project, sent)
		if err != nil {
			return err
		}
		tags = append(tags, name)
		// An import is for every project, and must not stay behind what this one's mirror said.
		if mirror := call.Project.Mirrors.Own(name.Repo); name.Origin == store.Cached && mirror != store.NoMirror {
			name.Mirror = mirror
			tags = append(tags, name)
		}
	}
	if err := c.warnOfReplacements(call, tags); err != nil {
		return err
	}
	err := c.store.SetTags(tags)
	if errors.Is(err, store.ErrNotFound) {
		return invalidf("%w; push it first. No name was changed", err)
	}
	return err
}

// parseName takes a pinned name for a cached one, since pins come only from a project.
func parseName(project projects.Project, sent api.Name) (store.Name, error) {
	name, err := store.ParseNameAndDigest(sent.Name, sent.Digest)
	if err != nil {
		return store.Name{}, invalidf("%w", err)
	}
	if artifact.IsPrivate(name.Repo) {
		return store.Name{}, invalidf("a project names its private files as %s", artifact.Private)
	}
	if name.Repo == artifact.Private {
		name.Repo = artifact.PrivateTo(project.Dir)
	}
	switch {
	case name.Digest == "":
		return store.Name{}, invalidf("%s needs a digest", name)
	case sent.Origin == api.Pushed || sent.Origin == api.StandIn:
		name.Origin = store.Pushed
		name.Owner = project.Folder()
	case (sent.Origin == api.Cached || sent.Origin == api.Pinned) && imageref.IsUpstream(name.Repo):
		name.Origin = store.Cached
	default:
		return store.Name{}, invalidf("%s cannot have the origin %q", name, sent.Origin)
	}
	return name, nil
}

func (c *Control) warnOfReplacements(call *Call, names []store.Name) error {
	for _, name := range names {
		if name.Tag == "" || len(call.warnings) == maxWarnings {
			continue
		}
		before, err := c.store.Tag(name.Repo, name.Tag)
		if err != nil {
			return err
		}
		if warning := projects.ReplacementWarning(before, name); warning != "" {
			call.warnings = append(call.warnings, warning)
		}
	}
	return nil
}
