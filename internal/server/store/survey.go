package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/kreg-dev/kreg/internal/api"
)

func (s *Store) survey(ctx context.Context) (*survey, error) {
	// Blobs come first, so that one stored during the survey is in no danger.
	blobs, err := s.surveyBlobs(ctx)
	if err != nil {
		return nil, err
	}
	repos, err := s.Repositories(ctx)
	if err != nil {
		return nil, err
	}
	all := &survey{repos: make(map[string]*repoSurvey, len(repos)), blobs: blobs}
	for _, repo := range repos {
		if all.repos[repo], err = s.surveyRepo(ctx, all, repo); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func (s *Store) surveyBlobs(ctx context.Context) (map[digest.Digest]*file, error) {
	blobs := map[digest.Digest]*file{}
	for _, algorithm := range []string{"sha256", "sha512"} {
		for prefix := range 256 {
			names, err := listDir(s.root("blobs", algorithm, fmt.Sprintf("%02x", prefix)))
			if err = errors.Join(err, ctx.Err()); err != nil {
				return nil, err
			}
			for _, name := range names {
				d, err := ParseDigest(algorithm + ":" + name)
				if err != nil {
					continue
				}
				if info, err := os.Stat(s.blobPath(d)); err == nil {
					blobs[d] = &file{digest: d, size: info.Size()}
				}
			}
		}
	}
	return blobs, nil
}

func (s *Store) surveyRepo(ctx context.Context, all *survey, repo string) (*repoSurvey, error) {
	names, err := s.names(repo)
	if err != nil {
		return nil, err
	}
	for i := range names {
		names[i].Digest = all.intern(names[i].Digest)
	}
	digests, err := listDigests(s.repoPath(repo, "_manifests/revisions"))
	if err != nil {
		return nil, err
	}
	r := &repoSurvey{names: names, digests: digests, revisions: make([]*revision, len(digests))}
	subjects := map[digest.Digest]digest.Digest{}
	for i, d := range digests {
		digests[i] = all.intern(d)
		m, err := s.loadManifest(Ref{repo, d})
		if errors.Is(err, ErrNotFound) {
			continue
		}
		if err = errors.Join(err, ctx.Err()); err != nil {
			return nil, fmt.Errorf("repository %s: %w", repo, err)
		}
		r.revisions[i] = s.surveyRevision(all, repo, m)
		if m.Subject != "" {
			subjects[d] = m.Subject
		}
	}
	for d, rev := range r.each {
		if subject := r.revision(subjects[d]); subject != nil {
			subject.link().referrers = append(subject.link().referrers, d)
			rev.attached = true
		}
		if rev.links == nil {
			continue
		}
		for _, child := range rev.links.children {
			if child := r.revision(child); child != nil {
				child.attached = true
			}
		}
	}
	return r, nil
}

func (s *Store) surveyRevision(all *survey, repo string, m *Manifest) *revision {
	rev := &revision{standing: m.standing, files: make([]*file, 0, 1+len(m.Blobs))}
	use := func(d digest.Digest) {
		if f := all.blobs[d]; f != nil {
			rev.files = append(rev.files, f)
		}
	}
	use(m.file)
	for _, d := range m.Blobs {
		if use(d); d.Algorithm() != digest.Canonical {
			if alias, err := readLink(s.layerPath(Ref{repo, d}, "link")); err == nil && alias != d {
				use(alias)
			}
		}
	}
	if len(m.Children) > 0 {
		rev.link().children = m.Children
	}
	for _, name := range api.References(m.annotations) {
		if _, d, ok := strings.Cut(name, "@"); ok {
			rev.link().references = append(rev.link().references, digest.Digest(d))
		}
	}
	if info, err := os.Stat(s.revisionPath(Ref{repo, m.Digest}, "link")); err == nil {
		rev.lastUsed = info.ModTime().UnixNano()
	}
	return rev
}
