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
	s.changed.swap(map[string]bool{})
	defer s.changed.swap(nil)
	all, err := s.survey(ctx)
	if err != nil {
		return Pruned{}, err
	}

	s.writes.Lock()
	defer s.writes.Unlock()
	for repo := range s.changed.swap(nil) {
		if all.repos[repo], err = s.surveyRepo(ctx, all, repo); err != nil {
			return Pruned{}, err
		}
	}
	evicted := all.mark(opts, s.claimedChildren(all))
	result, err := s.sweep(all, evicted, opts.DryRun)
	result.Evicted = evicted
	return result, err
}

// claimedChildren returns the manifests that a push in progress counts on. The
// earlier builds of a tag are not spared, or looking at one would keep it.
func (s *Store) claimedChildren(all *survey) (claimed []Name) {
	for name, repo := range all.repos {
		for d, rev := range repo.each {
			if rev.attached && rev.standing == pushedByDigest && s.children.has(Ref{name, d}) {
				claimed = append(claimed, Name{Repo: name, Digest: d})
			}
		}
	}
	return claimed
}

// mark counts the keepers of every manifest and blob, and returns the cached tags that must go.
func (all *survey) mark(opts PruneOptions, claimed []Name) (evicted []Image) {
	var keptSize int64
	var cachedTags []Name
	for _, root := range append(all.roots(opts.Pins()), claimed...) {
		if root.Origin == Cached && root.Tag != "" {
			cachedTags = append(cachedTags, root)
		} else {
			keptSize += all.keep(root, 1)
		}
	}

	var evictable []Image
	for _, name := range cachedTags {
		// Evicting a tag whose image is kept anyway would free nothing.
		if all.revision(Ref{name.Repo, name.Digest}).keepers == 0 {
			evictable = append(evictable, all.image(name))
		}
	}
	for _, image := range evictable {
		keptSize += all.keep(image.Name, 1)
	}
	slices.SortFunc(evictable, func(a, b Image) int {
		return cmp.Or(a.LastUsed.Compare(b.LastUsed), cmp.Compare(a.Repo, b.Repo), cmp.Compare(a.Tag, b.Tag))
	})
	for _, image := range evictable {
		tooOld := opts.OlderThan > 0 && time.Since(image.LastUsed) > opts.OlderThan
		tooBig := opts.MaxSize > 0 && keptSize > opts.MaxSize
		if !tooOld && !tooBig {
			break
		}
		keptSize += all.keep(image.Name, -1)
		evicted = append(evicted, image)
	}
	return evicted
}

// keep adds root as a keeper, or with -1 takes it back, and returns the change in the kept bytes.
func (all *survey) keep(root Name, delta int32) (bytes int64) {
	all.reach(Ref{root.Repo, root.Digest}, true, func(rev *revision) {
		rev.keepers += delta
		for _, f := range rev.files {
			before := f.keepers
			if f.keepers += delta; before == 0 || f.keepers == 0 {
				bytes += int64(delta) * f.size
			}
		}
	})
	return bytes
}
