package store

import (
	"cmp"
	"context"
	"slices"
	"time"
)

// PruneOptions choose what Prune frees beyond that which no name refers to.
type PruneOptions struct {
	DryRun bool
	// OlderThan, unless zero, evicts the cached tags that were not used for so long.
	OlderThan time.Duration
	// MaxSize, unless zero, evicts the least recently used cached tags until the store fits.
	MaxSize int64
	// Pins returns what is kept besides. It is called once writes are held off, so
	// that it includes the pins which came while the store was being read.
	Pins func() []Name
	// Evicting, if not nil, is told of each cached tag that goes, while its manifest can still be read.
	Evicting func(Name)
}

// Pruned says what Prune freed, or would free.
type Pruned struct {
	Evicted   []Image
	Manifests int
	Blobs     int
	Freed     int64
	// Spared bytes have no name yet, but a push may still give them one.
	Spared    int64
	Remaining int64
}

// Prune frees what nothing keeps. Reads and transfers go on throughout;
// writes wait only while the changed repositories are read again and swept.
func (s *Store) Prune(ctx context.Context, opts PruneOptions) (Pruned, error) {
	s.pruning.Lock()
	defer s.pruning.Unlock()
	s.changed.start()
	defer s.changed.stop()
	all, err := s.scan(ctx)
	if err != nil {
		return Pruned{}, err
	}

	s.writes.Lock()
	defer s.writes.Unlock()
	for repo := range s.changed.stop() {
		if err := s.scanRepo(ctx, all, repo); err != nil {
			return Pruned{}, err
		}
	}
	s.blobClaims.endFailedPushes()
	s.childClaims.endFailedPushes()
	evicted := all.mark(opts, s.claimedChildren(all))
	if opts.Evicting != nil {
		for _, image := range evicted {
			opts.Evicting(image.Name)
		}
	}
	return s.sweep(all, evicted, opts.DryRun)
}

// claimedChildren returns the manifests that a push in progress counts on. The
// earlier builds of a tag are not spared, or looking at one would keep it.
func (s *Store) claimedChildren(all *inventory) []Ref {
	var claimed []Ref
	for name, repo := range all.repos {
		for d, rev := range repo.each {
			if rev.attached && rev.retention == pushedByDigest && s.childClaims.has(Ref{name, d}) {
				claimed = append(claimed, Ref{name, d})
			}
		}
	}
	return claimed
}

// mark counts the references to every manifest and blob, and returns the cached tags that must go.
func (all *inventory) mark(opts PruneOptions, claimed []Ref) []Image {
	var keptSize int64
	for _, ref := range claimed {
		keptSize += all.addReference(ref, 1)
	}
	var cachedTags []Name
	for _, root := range all.roots(opts.Pins()) {
		if root.Origin == Cached && root.Tag != "" {
			cachedTags = append(cachedTags, root)
		} else {
			keptSize += all.addReference(root.ref(), 1)
		}
	}
	evictable := all.evictable(cachedTags)
	for _, image := range evictable {
		keptSize += all.addReference(image.ref(), 1)
	}

	var evicted []Image
	for _, image := range evictable {
		tooOld := opts.OlderThan > 0 && time.Since(image.LastUsed) > opts.OlderThan
		tooBig := opts.MaxSize > 0 && keptSize > opts.MaxSize
		if !tooOld && !tooBig {
			break
		}
		keptSize += all.addReference(image.ref(), -1)
		evicted = append(evicted, image)
	}
	return evicted
}

// evictable returns the least recently used first. It leaves out a tag whose
// image is kept anyway, since evicting that would free nothing.
func (all *inventory) evictable(cachedTags []Name) []Image {
	var images []Image
	for _, name := range cachedTags {
		if all.revision(name.ref()).refCount == 0 {
			images = append(images, all.image(name))
		}
	}
	slices.SortFunc(images, func(a, b Image) int {
		return cmp.Or(a.LastUsed.Compare(b.LastUsed), cmp.Compare(a.Repo, b.Repo), cmp.Compare(a.Tag, b.Tag))
	})
	return images
}

// addReference keeps root, or with -1 takes that back, and returns the change in the kept bytes.
func (all *inventory) addReference(root Ref, delta int32) (bytes int64) {
	all.walk(root, allLinks, func(rev *revision) {
		rev.refCount += delta
		for _, f := range rev.files {
			wasKept := f.refCount > 0
			f.refCount += delta
			if isKept := f.refCount > 0; isKept != wasKept {
				bytes += int64(delta) * f.size
			}
		}
	})
	return bytes
}
