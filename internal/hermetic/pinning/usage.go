// Package pinning decides what belongs in kreg.lock: it finds the images, files
// and refs that a run used, and adds, checks, moves and drops pins.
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

	// Items are the files, charts, refs and 404s that can be pinned, as they were last served.
	Items []api.Item
	// Live are the rows of what cannot be replayed.
	Live []api.Pull
	// UnservedItems were asked for, and refused or failed.
	UnservedItems []api.Item

	// Overflow is set if the record lost pulls, so that more may have been used.
	Overflow error

	// idle is set if the nodes' own images are the only sign of a run.
	idle bool
	// askedKeys are those of all items that were asked for.
	askedKeys map[string]bool
	// pulls are the record's rows.
	pulls []api.Pull
}

// Observe joins the record with the images of nodes and pods, which may have been
// there since before the record began.
func Observe(
	ctx context.Context, c *client.Client, settings api.Settings, record api.Record, running []Running,
) (Usage, error) {
	stored, err := c.Images(ctx)
	if err != nil {
		return Usage{}, err
	}
	aliases, err := retag.Aliases(ctx, c)
	if err != nil {
		return Usage{}, err
	}
	u := observe(record.Pulls, slices.Concat(asRunning(record.NodeImages), running), stored, settings.Direct)
	u.observeItems(record.Pulls)
	u.pulls = record.Pulls
	u.Overflow = report.Overflow(record)

	pods := slices.DeleteFunc(slices.Clone(running), func(r Running) bool { return r.Node })
	u.idle = len(observe(record.Pulls, pods, stored, settings.Direct).asked()) == 0 && len(u.askedKeys) == 0

	asked := u.asked()
	u.Aliases = slices.DeleteFunc(aliases, func(alias lockfile.Alias) bool { return !asked.covers(alias.Ref()) })
	return u, nil
}

// identity returns ref by its tag or, if it has none, by its digest.
func identity(ref imageref.Ref) imageref.Ref {
	if ref.Tag != "" {
		ref.Digest = ""
	}
	return ref
}

// byDigest returns ref without its tag.
func byDigest(ref imageref.Ref) imageref.Ref {
	ref.Tag = ""
	return ref
}

// nameSet holds identities.
type nameSet map[imageref.Ref]bool

// covers reports whether the set has pin, by its tag or by its digest.
func (s nameSet) covers(pin imageref.Ref) bool { return s[identity(pin)] || s[byDigest(pin)] }

// addPin adds both names that a pin answers.
func (s nameSet) addPin(pin imageref.Ref) {
	s[identity(pin)] = true
	s[byDigest(pin)] = true
}

func pinnedNames(f *lockfile.File) nameSet {
	pinned := nameSet{}
	for _, pin := range f.Refs() {
		pinned.addPin(pin)
	}
	return pinned
}

func (u Usage) asked() nameSet {
	asked := nameSet{}
	for _, ref := range slices.Concat(u.Images, u.StandIns, u.Unserved) {
		asked[identity(ref)] = true
	}
	// An image that was missing may have a pin by now.
	for _, item := range u.Items {
		if ref, err := imageref.FromString(item.Name); err == nil && !lockfile.IsAddress(item.Name) {
			asked[identity(ref)] = true
		}
	}
	return asked
}

// inventory finds stored images by tag and by digest.
type inventory map[imageref.Ref][]api.Image

func newInventory(stored []api.Image) inventory {
	images := inventory{}
	for _, image := range stored {
		ref, err := imageref.FromString(image.Name)
		if err != nil || image.OtherProject {
			continue
		}
		ref.Digest = image.Digest
		images[byDigest(ref)] = append(images[byDigest(ref)], image)
		if ref.Tag != "" {
			images[identity(ref)] = append(images[identity(ref)], image)
		}
	}
	return images
}

// onlyPushed reports whether kreg has ref's digest from a push, and from no upstream.
func (i inventory) onlyPushed(ref imageref.Ref) bool {
	images := i[byDigest(ref)]
	fromUpstream := func(image api.Image) bool { return !isPushed(image) }
	return len(images) > 0 && !slices.ContainsFunc(images, fromUpstream)
}

func isPushed(image api.Image) bool { return image.Origin == api.StandIn || image.Origin == api.Pushed }

// use is a name, with the digest that it gave and from where.
type use struct {
	ref    imageref.Ref
	source api.Source
}

func (u use) unserved() bool { return u.source == api.Refused || u.source == api.Failed }

func observe(pulls []api.Pull, running []Running, stored []api.Image, direct []string) Usage {
	images := newInventory(stored)
	latest := map[string]use{}
	for _, next := range inOrder(pulls, running, images) {
		host, _, isUpstream := next.ref.Upstream()
		if !isUpstream || next.ref.Identifier() == "" || slices.Contains(direct, host) {
			continue
		}
		// A later use wins, but a refusal never undoes a digest.
		key := lockfile.Key(next.ref)
		if _, known := latest[key]; !known || !next.unserved() {
			latest[key] = next
		}
	}

	var u Usage
	for _, key := range slices.Sorted(maps.Keys(latest)) {
		used := latest[key]
		pushed := used.source == api.FromStandIn || used.source == api.FromPush
		switch {
		case pushed || (used.ref.Tag == "" && images.onlyPushed(used.ref)):
			u.StandIns = append(u.StandIns, used.ref)
		case used.unserved() || used.ref.Digest == "":
			u.Unserved = append(u.Unserved, used.ref)
		default:
			u.Images = append(u.Images, used.ref)
		}
	}
	return u
}

func byTime(a, b api.Pull) int { return a.Last.Compare(b.Last) }

// inOrder returns what runs, and then the pulls from the oldest to the newest.
func inOrder(pulls []api.Pull, running []Running, stored inventory) []use {
	var uses []use
	for _, r := range running {
		if found, ok := r.identify(stored); ok {
			uses = append(uses, found)
		}
	}
	for _, pull := range slices.SortedStableFunc(slices.Values(api.ImagePulls(pulls)), byTime) {
		if ref, err := imageref.FromString(report.Requested(pull)); err == nil {
			uses = append(uses, use{ref: ref.WithDigest(cmp.Or(pull.Digest, ref.Digest)), source: pull.Source})
		}
	}
	return uses
}

// Vet removes the unpinned images that kreg does not hold and that their upstream
// does not offer either, such as a node image built locally, and says why. A pin
// for one could not be fetched.
func (u *Usage) Vet(
	ctx context.Context, c *client.Client, lock *lockfile.File, upstreams *upstream.Client,
) (reasons []error) {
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
