// Package pinning decides what belongs in kreg.lock: it finds the images that a
// run used, and adds, checks, moves and drops pins.
package pinning

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/fixture/retag"
	"github.com/kreg-dev/kreg/internal/hermetic/report"
	"github.com/kreg-dev/kreg/internal/image"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/project/lockfile"
	"github.com/kreg-dev/kreg/internal/upstream"
)

// Usage is the upstream names that a run used.
type Usage struct {
	// Images have the digest that they were last served with.
	Images []imageref.Ref
	// Aliases are those of the stand-ins that were found through a branch.
	Aliases []lockfile.Alias
	// StandIns were served from a push, so their digests are not an upstream's.
	StandIns []imageref.Ref
	// Unserved were asked for, and refused or failed.
	Unserved []imageref.Ref

	// idle is set if the nodes' own images are the only sign of a run.
	idle bool
}

// Observe joins the record of pulls with the images of nodes and pods, which may
// have been there since before the record began.
func Observe(ctx context.Context, c *client.Client, settings api.Settings, pulls []api.Pull, running []Running) (Usage, error) {
	stored, err := c.Images(ctx)
	if err != nil {
		return Usage{}, err
	}
	u := observe(pulls, running, stored, settings.Direct)
	pods := slices.DeleteFunc(slices.Clone(running), func(img Running) bool { return img.Node })
	u.idle = len(observe(pulls, pods, stored, settings.Direct).asked()) == 0
	served, err := retag.Aliases(ctx, c)
	u.Aliases = slices.DeleteFunc(served, func(alias lockfile.Alias) bool { return !u.uses(alias.Ref()) })
	return u, err
}

func (u Usage) asked() []imageref.Ref { return slices.Concat(u.Images, u.StandIns, u.Unserved) }

// uses reports whether anything asked for pin, by its tag or by its digest.
func (u Usage) uses(pin imageref.Ref) bool {
	return slices.ContainsFunc(u.asked(), func(ref imageref.Ref) bool {
		return ref.Repository == pin.Repository && (ref.Tag != "" && ref.Tag == pin.Tag || ref.Tag == "" && ref.Digest == pin.Digest)
	})
}

type use struct {
	ref    imageref.Ref
	source api.Source
}

func observe(pulls []api.Pull, running []Running, stored []api.Image, direct []string) Usage {
	uses := map[string]use{}
	// A later note wins, but a refusal never undoes a digest.
	note := func(ref imageref.Ref, source api.Source) {
		host, _, isUpstream := ref.Upstream()
		_, known := uses[lockfile.Key(ref)]
		if isUpstream && ref.Identifier() != "" && !slices.Contains(direct, host) && (!known || !unserved(source)) {
			uses[lockfile.Key(ref)] = use{ref, source}
		}
	}
	for _, img := range running {
		if ref, source, ok := img.identify(stored); ok {
			note(ref, source)
		}
	}
	for _, pull := range slices.SortedStableFunc(slices.Values(pulls), func(a, b api.Pull) int { return a.Last.Compare(b.Last) }) {
		if ref, err := imageref.FromString(report.Requested(pull)); err == nil {
			note(ref.WithDigest(cmp.Or(pull.Digest, ref.Digest)), pull.Source)
		}
	}
	var u Usage
	for _, key := range slices.Sorted(maps.Keys(uses)) {
		switch use := uses[key]; {
		case use.source == api.FromStandIn || use.source == api.FromPush || use.ref.Tag == "" && onlyPushed(stored, use.ref):
			u.StandIns = append(u.StandIns, use.ref)
		case unserved(use.source) || use.ref.Digest == "":
			u.Unserved = append(u.Unserved, use.ref)
		default:
			u.Images = append(u.Images, use.ref)
		}
	}
	return u
}

// onlyPushed reports whether kreg has ref's digest from a push, and from no upstream.
func onlyPushed(stored []api.Image, ref imageref.Ref) (pushed bool) {
	for _, img := range stored {
		if img.Digest != ref.Digest {
			continue
		}
		if have, err := imageref.FromString(img.Name); err != nil || have.Repository != ref.Repository {
			continue
		}
		if pushed = img.Origin == api.StandIn || img.Origin == api.Pushed; !pushed {
			return false
		}
	}
	return pushed
}

func unserved(source api.Source) bool { return source == api.Refused || source == api.Failed }

// Vet removes the unpinned images that kreg does not hold and that their upstream
// does not offer either, such as a node image built locally, and says why. A pin
// for one could not be fetched.
func (u *Usage) Vet(ctx context.Context, c *client.Client, lock *lockfile.File, upstreams *upstream.Client) (reasons []error) {
	u.Images = slices.DeleteFunc(u.Images, func(ref imageref.Ref) bool {
		if _, pinned := lock.Lookup(ref); pinned {
			return false
		}
		if _, err := c.Stored(ref.Repository).Manifest(ctx, ref.Digest); !errors.Is(err, image.ErrNotFound) {
			return false
		}
		host, path, _ := ref.Upstream()
		_, err := upstreams.Repository(host, path).Head(ctx, ref.Digest)
		if !errors.Is(err, upstream.ErrNotFound) && !errors.Is(err, upstream.ErrDenied) {
			return false
		}
		reasons = append(reasons, fmt.Errorf("leaving out %s, which its registry does not offer: %w", name(ref), err))
		return true
	})
	return reasons
}
