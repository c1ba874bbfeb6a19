package store

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/opencontainers/go-digest"
)

// PruneOptions choose what Prune frees beyond that which no name refers to.
type PruneOptions struct {
	DryRun bool
	// OlderThan, unless zero, evicts the cached tags that were not used for so long.
	OlderThan time.Duration
	// MaxSize, unless zero, evicts the least recently used cached tags until the store fits.
	MaxSize int64
	// Pins are kept.
	Pins []Name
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
		if all.repos[repo], err = s.surveyRepo(ctx, repo); err != nil {
			return Pruned{}, err
		}
	}
	kept, evicted := all.mark(opts, s.claimedChildren(all))
	result, err := s.sweep(all, kept, evicted, opts.DryRun)
	result.Evicted = evicted
	return result, err
}

// claimedChildren returns the manifests that a push in progress counts on. The
// earlier builds of a tag are not spared, or looking at one would keep it.
func (s *Store) claimedChildren(all *survey) (claimed []Name) {
	for name, repo := range all.repos {
		for d, rev := range repo.revisions {
			if rev.attached && rev.standing == pushedByDigest && s.children.has(Ref{name, d}) {
				claimed = append(claimed, Name{Repo: name, Digest: d})
			}
		}
	}
	return claimed
}

// marks counts the names that keep each manifest and blob.
type marks struct {
	manifests map[Ref]int
	blobs     map[digest.Digest]int
	size      int64
}

func (all *survey) mark(opts PruneOptions, claimed []Name) (kept *marks, evicted []Image) {
	kept = &marks{manifests: map[Ref]int{}, blobs: make(map[digest.Digest]int, len(all.blobs))}
	var cachedTags []Name
	for _, root := range append(all.roots(opts.Pins), claimed...) {
		if root.Origin == Cached && root.Tag != "" {
			cachedTags = append(cachedTags, root)
		} else {
			kept.add(all, root, 1)
		}
	}

	var evictable []Image
	for _, name := range cachedTags {
		// Evicting a tag whose image is kept anyway would free nothing.
		if kept.manifests[Ref{name.Repo, name.Digest}] == 0 {
			evictable = append(evictable, all.image(name))
		}
	}
	for _, image := range evictable {
		kept.add(all, image.Name, 1)
	}
	slices.SortFunc(evictable, func(a, b Image) int {
		return cmp.Or(a.LastUsed.Compare(b.LastUsed), cmp.Compare(a.Repo, b.Repo), cmp.Compare(a.Tag, b.Tag))
	})
	for _, image := range evictable {
		tooOld := opts.OlderThan > 0 && time.Since(image.LastUsed) > opts.OlderThan
		tooBig := opts.MaxSize > 0 && kept.size > opts.MaxSize
		if !tooOld && !tooBig {
			break
		}
		kept.add(all, image.Name, -1)
		evicted = append(evicted, image)
	}
	return kept, evicted
}

func (m *marks) add(all *survey, root Name, delta int) {
	all.reach(Ref{root.Repo, root.Digest}, true, func(ref Ref, rev *revision) {
		m.manifests[ref] += delta
		for _, d := range rev.files {
			before := m.blobs[d]
			m.blobs[d] += delta
			if before == 0 || m.blobs[d] == 0 {
				m.size += int64(delta) * all.blobs[d]
			}
		}
	})
}
