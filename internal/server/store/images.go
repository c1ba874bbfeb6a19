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
	all, err := s.survey(ctx)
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
func (all *survey) roots(pins []Name) []Name {
	var roots []Name
	add := func(names []Name) {
		for _, name := range names {
			if rev := all.revision(Ref{name.Repo, name.Digest}); rev != nil {
				roots = append(roots, name)
				rev.named = true
			}
		}
	}
	add(pins)
	for name, repo := range all.repos {
		add(repo.names)
		for d, rev := range repo.each {
			if rev.attached || rev.standing.loose() || rev.named {
				continue
			}
			root := Name{Repo: name, Digest: d, Origin: Pushed}
			if rev.standing == pulledByDigest {
				root.Origin = Cached
			}
			roots = append(roots, root)
		}
	}
	return roots
}

func (all *survey) image(name Name) Image {
	var size, lastUsed int64
	counted := map[*file]bool{}
	all.reach(Ref{name.Repo, name.Digest}, false, func(rev *revision) {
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
