package store

import (
	"context"
	"time"

	"github.com/opencontainers/go-digest"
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
	var images []Image
	for _, name := range all.roots(pins) {
		images = append(images, all.image(name))
	}
	return images, nil
}

// roots returns the names that keep stored manifests.
func (all *survey) roots(pins []Name) []Name {
	var roots []Name
	named := map[Ref]bool{}
	add := func(names []Name) {
		for _, name := range names {
			if ref := (Ref{name.Repo, name.Digest}); all.revision(ref) != nil {
				roots = append(roots, name)
				named[ref] = true
			}
		}
	}
	add(pins)
	for name, repo := range all.repos {
		add(repo.names)
		for d, rev := range repo.revisions {
			if rev.attached || rev.standing == released || named[Ref{name, d}] {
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
	image := Image{Name: name}
	counted := map[digest.Digest]bool{}
	all.reach(Ref{name.Repo, name.Digest}, false, func(_ Ref, rev *revision) {
		if rev.lastUsed.After(image.LastUsed) {
			image.LastUsed = rev.lastUsed
		}
		for _, d := range rev.files {
			if !counted[d] {
				counted[d] = true
				image.Size += all.blobs[d]
			}
		}
	})
	return image
}
