package store

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/opencontainers/go-digest"
)

// scan reads the inventory from the disk.
func (s *Store) scan(ctx context.Context) (*inventory, error) {
	// Blobs come first, so that one stored during the scan is in no danger.
	all := &inventory{blobs: map[digest.Digest]*file{}}
	err := s.walkBlobs(ctx, func(d digest.Digest, size int64) error {
		all.blobs[d] = &file{digest: d, size: size}
		return nil
	})
	if err != nil {
		return nil, err
	}
	repos, err := s.Repositories(ctx)
	if err != nil {
		return nil, err
	}
	all.repos = make(map[string]*repoInventory, len(repos))
	for _, repo := range repos {
		if err := s.scanRepo(ctx, all, repo); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// walkBlobs visits the file of every blob and manifest, in the order of their digests.
func (s *Store) walkBlobs(ctx context.Context, visit func(d digest.Digest, size int64) error) error {
	for _, algorithm := range algorithms() {
		for prefix := range 256 {
			if err := s.walkBlobFolder(ctx, algorithm, fmt.Sprintf("%02x", prefix), visit); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Store) walkBlobFolder(
	ctx context.Context, algorithm, prefix string, visit func(d digest.Digest, size int64) error,
) error {
	names, err := listDir(s.root("blobs", algorithm, prefix))
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := ctx.Err(); err != nil {
			return err
		}
		d, err := ParseDigest(algorithm + ":" + name)
		if err != nil {
			continue
		}
		info, err := os.Stat(s.blobPath(d))
		if err != nil {
			continue
		}
		if err := visit(d, info.Size()); err != nil {
			return err
		}
	}
	return nil
}

// scanRepo adds a repository to all, or replaces it there.
func (s *Store) scanRepo(ctx context.Context, all *inventory, repo string) error {
	names, err := s.names(repo)
	if err != nil {
		return err
	}
	for i := range names {
		names[i].Digest = all.intern(names[i].Digest)
	}
	digests, err := listDigests(s.repoPath(repo, "_manifests/revisions"))
	if err != nil {
		return err
	}

	scanned := &repoInventory{names: names, digests: digests, revisions: make([]*revision, len(digests))}
	subjects := map[digest.Digest]digest.Digest{}
	for i, d := range digests {
		if err := ctx.Err(); err != nil {
			return err
		}
		digests[i] = all.intern(d)
		m, err := s.loadManifest(Ref{repo, d})
		if errors.Is(err, ErrNotFound) {
			continue
		}
		if err != nil {
			return fmt.Errorf("repository %s: %w", repo, err)
		}
		scanned.revisions[i] = s.scanRevision(all, repo, m)
		if m.Subject != "" {
			subjects[d] = m.Subject
		}
	}
	scanned.attach(subjects)
	all.repos[repo] = scanned
	return nil
}

// attach ties referrers to their subjects, and children to their indexes.
func (r *repoInventory) attach(subjects map[digest.Digest]digest.Digest) {
	for d, rev := range r.each {
		if subject := r.revision(subjects[d]); subject != nil {
			links := subject.ensureLinks()
			links.referrers = append(links.referrers, d)
			rev.attached = true
		}
		if rev.links == nil {
			continue
		}
		for _, d := range rev.links.children {
			if child := r.revision(d); child != nil {
				child.attached = true
			}
		}
	}
}

func (s *Store) scanRevision(all *inventory, repo string, m *Manifest) *revision {
	rev := &revision{retention: m.retention, files: make([]*file, 0, 1+len(m.Blobs))}
	use := func(d digest.Digest) {
		if f := all.blobs[d]; f != nil {
			rev.files = append(rev.files, f)
		}
	}
	use(m.file)
	for _, d := range m.Blobs {
		use(d)
		if d.Algorithm() == digest.Canonical {
			continue
		}
		if alias, err := readLink(s.layerPath(Ref{repo, d}, linkFile)); err == nil && alias != d {
			use(alias)
		}
	}
	if len(m.Children) > 0 || len(m.references) > 0 {
		rev.links = &links{children: m.Children, references: m.references}
	}
	if info, err := os.Stat(s.revisionPath(Ref{repo, m.Digest}, linkFile)); err == nil {
		rev.lastUsed = info.ModTime().UnixNano()
	}
	return rev
}
