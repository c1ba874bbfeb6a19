package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"
	"unique"

	"github.com/opencontainers/go-digest"
)

// referencesAnnotation lists, as comma-separated name@digest, the images that a
// manifest needs kept although it does not contain them: a catalog's bundles.
const referencesAnnotation = "dev.kreg.references"

// survey is the graph of everything stored.
type survey struct {
	repos map[string]*repoSurvey
	blobs map[digest.Digest]int64
	// holders lists the repositories of each manifest. Only references need it.
	holders map[digest.Digest][]string
}

type repoSurvey struct {
	names     []Name
	revisions map[digest.Digest]*revision
	// broken revisions have a torn link or no content.
	broken []digest.Digest
}

type revision struct {
	// files are the blobs that hold the manifest, its config and its layers.
	files      []digest.Digest
	children   []digest.Digest
	referrers  []digest.Digest
	references []digest.Digest
	standing   standing
	// attached says that a stored index lists it, or that its subject is stored.
	attached bool
	lastUsed time.Time
}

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
		if all.repos[repo], err = s.surveyRepo(ctx, repo); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func (s *Store) surveyBlobs(ctx context.Context) (map[digest.Digest]int64, error) {
	blobs := map[digest.Digest]int64{}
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
					blobs[intern(d)] = info.Size()
				}
			}
		}
	}
	return blobs, nil
}

func (s *Store) surveyRepo(ctx context.Context, repo string) (*repoSurvey, error) {
	names, err := s.names(repo)
	if err != nil {
		return nil, err
	}
	digests, err := listDigests(s.repoPath(repo, "_manifests/revisions"))
	if err != nil {
		return nil, err
	}
	r := &repoSurvey{names: names, revisions: make(map[digest.Digest]*revision, len(digests))}
	subjects := map[digest.Digest]digest.Digest{}
	for _, d := range digests {
		m, err := s.loadManifest(Ref{repo, d})
		if errors.Is(err, ErrNotFound) {
			r.broken = append(r.broken, d)
			continue
		}
		if err = errors.Join(err, ctx.Err()); err != nil {
			return nil, fmt.Errorf("repository %s: %w", repo, err)
		}
		r.revisions[intern(d)] = s.surveyRevision(repo, m)
		if m.Subject != "" {
			subjects[d] = m.Subject
		}
	}
	for d, rev := range r.revisions {
		if subject := r.revisions[subjects[d]]; subject != nil {
			subject.referrers = append(subject.referrers, d)
			rev.attached = true
		}
		for _, child := range rev.children {
			if child := r.revisions[child]; child != nil {
				child.attached = true
			}
		}
	}
	return r, nil
}

func (s *Store) surveyRevision(repo string, m *Manifest) *revision {
	rev := &revision{children: m.Children, standing: m.standing}
	rev.files = append(make([]digest.Digest, 0, 1+len(m.Blobs)), intern(m.file))
	for _, d := range m.Blobs {
		if d.Algorithm() != digest.Canonical {
			if file, err := readLink(s.layerPath(Ref{repo, d}, "link")); err == nil && file != d {
				rev.files = append(rev.files, file)
			}
		}
		rev.files = append(rev.files, intern(d))
	}
	for name := range strings.SplitSeq(m.annotations[referencesAnnotation], ",") {
		if _, d, ok := strings.Cut(name, "@"); ok {
			rev.references = append(rev.references, digest.Digest(strings.TrimSpace(d)))
		}
	}
	if info, err := os.Stat(s.revisionPath(Ref{repo, m.Digest}, "link")); err == nil {
		rev.lastUsed = info.ModTime()
	}
	return rev
}

// intern shares the text of a digest among the many manifests that name it.
func intern(d digest.Digest) digest.Digest { return unique.Make(d).Value() }

func (all *survey) revision(ref Ref) *revision {
	if repo := all.repos[ref.Repo]; repo != nil {
		return repo.revisions[ref.Digest]
	}
	return nil
}

// reach visits the stored manifests that root keeps: itself, its children and,
// if attachments is set, its referrers and references.
func (all *survey) reach(root Ref, attachments bool, visit func(Ref, *revision)) {
	seen := map[Ref]bool{}
	for queue := []Ref{root}; len(queue) > 0; queue = queue[1:] {
		ref := queue[0]
		rev := all.revision(ref)
		if rev == nil || seen[ref] {
			continue
		}
		seen[ref] = true
		visit(ref, rev)
		for _, d := range rev.children {
			queue = append(queue, Ref{ref.Repo, d})
		}
		if !attachments {
			continue
		}
		for _, d := range rev.referrers {
			queue = append(queue, Ref{ref.Repo, d})
		}
		for _, d := range rev.references {
			for _, repo := range all.holdersOf(d) {
				queue = append(queue, Ref{repo, d})
			}
		}
	}
}

func (all *survey) holdersOf(d digest.Digest) []string {
	if all.holders == nil {
		all.holders = map[digest.Digest][]string{}
		for name, repo := range all.repos {
			for d := range repo.revisions {
				all.holders[d] = append(all.holders[d], name)
			}
		}
	}
	return all.holders[d]
}

// changeLog notes the repositories that change while Prune surveys them.
type changeLog struct {
	mu    sync.Mutex
	repos map[string]bool // nil unless a survey runs
}

func (c *changeLog) add(repo string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.repos != nil {
		c.repos[repo] = true
	}
}

// swap starts a log in next, or stops logging if that is nil, and returns the last log.
func (c *changeLog) swap(next map[string]bool) map[string]bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	last := c.repos
	c.repos = next
	return last
}
