package store

import (
	"context"
	"time"
)

// Image is a name with what it costs. Tag is empty if it was pushed or pulled only by digest.
type Image struct {
	Name
	// Size counts the stored bytes of the image, shared or not.
	Size     int64
	LastUsed time.Time
}

// Images lists, in no order, the stored images and those of pins whose manifest is stored.
func (s *Store) Images(ctx context.Context, pins []Name) ([]Image, error) {
	all, err := s.scan(ctx)
	if err != nil {
		return nil, err
	}
	roots := all.roots(pins)
	images := make([]Image, len(roots))
	for i, name := range roots {
		images[i] = all.image(name)
	}
	return images, nil
}

// roots returns the names that keep stored manifests.
func (all *inventory) roots(pins []Name) []Name {
	count := len(pins)
	for _, repo := range all.repos {
		count += len(repo.names)
	}
	roots := make([]Name, 0, count)
	addStored := func(names []Name) {
		for _, name := range names {
			if rev := all.revision(name.ref()); rev != nil {
				rev.named = true
				roots = append(roots, name)
			}
		}
	}
	addStored(pins)
	for name, repo := range all.repos {
		addStored(repo.names)
		roots = append(roots, repo.digestNames(name)...)
	}
	return roots
}

// digestNames returns the images that were pushed or pulled only by digest.
func (r *repoInventory) digestNames(repo string) []Name {
	var names []Name
	for d, rev := range r.each {
		if rev.attached || rev.named || rev.retention.needsReference() {
			continue
		}
		name := Name{Repo: repo, Digest: d, Origin: Pushed}
		if rev.retention == pulledByDigest {
			name.Origin = Cached
		}
		names = append(names, name)
	}
	return names
}

func (all *inventory) image(name Name) Image {
	var size, lastUsed int64
	counted := map[*file]bool{}
	all.walk(name.ref(), childrenOnly, func(rev *revision) {
		lastUsed = max(lastUsed, rev.lastUsed)
		for _, f := range rev.files {
			if !counted[f] {
				counted[f] = true
				size += f.size
			}
		}
	})
	return Image{Name: name, Size: size, LastUsed: time.Unix(0, lastUsed)}
}
