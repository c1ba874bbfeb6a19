package store

import (
	"slices"

	"github.com/opencontainers/go-digest"
)

// survey is the graph of everything stored.
type survey struct {
	repos map[string]*repoSurvey
	blobs map[digest.Digest]*file
	// holders lists the repositories of each manifest. Only references need it.
	holders map[digest.Digest][]string
}

// file is a blob that was there when the survey began.
type file struct {
	digest digest.Digest
	size   int64
	// keepers counts the uses of it by kept manifests.
	keepers int32
}

type repoSurvey struct {
	names []Name
	// digests are sorted. The revision at the same index is nil if it has a torn link or no content.
	digests   []digest.Digest
	revisions []*revision
}

func (r *repoSurvey) revision(d digest.Digest) *revision {
	if i, ok := slices.BinarySearch(r.digests, d); ok {
		return r.revisions[i]
	}
	return nil
}

// each yields the revisions that are whole.
func (r *repoSurvey) each(yield func(digest.Digest, *revision) bool) {
	for i, rev := range r.revisions {
		if rev != nil && !yield(r.digests[i], rev) {
			return
		}
	}
}

// revision is small, because a survey holds one for each manifest.
type revision struct {
	// files hold the manifest, its config and its layers.
	files []*file
	// links is nil for a plain image.
	links    *links
	standing standing
	lastUsed int64 // in Unix nanoseconds
	// keepers counts the names that keep it.
	keepers int32
	// attached says that a stored index lists it, or that its subject is stored.
	attached bool
	named    bool
}

// links lead to the other manifests that a revision keeps.
type links struct {
	children, referrers, references []digest.Digest
}

func (rev *revision) link() *links {
	if rev.links == nil {
		rev.links = new(links)
	}
	return rev.links
}

// intern returns d in the text that the survey has already.
func (all *survey) intern(d digest.Digest) digest.Digest {
	if f := all.blobs[d]; f != nil {
		return f.digest
	}
	return d
}

func (all *survey) revision(ref Ref) *revision {
	if repo := all.repos[ref.Repo]; repo != nil {
		return repo.revision(ref.Digest)
	}
	return nil
}

// reach visits the stored manifests that root keeps: itself, its children and,
// if attachments is set, its referrers and references.
func (all *survey) reach(root Ref, attachments bool, visit func(*revision)) {
	seen := map[Ref]bool{}
	for queue := []Ref{root}; len(queue) > 0; queue = queue[1:] {
		ref := queue[0]
		rev := all.revision(ref)
		if rev == nil || seen[ref] {
			continue
		}
		seen[ref] = true
		if visit(rev); rev.links == nil {
			continue
		}
		for _, d := range rev.links.children {
			queue = append(queue, Ref{ref.Repo, d})
		}
		if !attachments {
			continue
		}
		for _, d := range rev.links.referrers {
			queue = append(queue, Ref{ref.Repo, d})
		}
		for _, d := range rev.links.references {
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
			for d := range repo.each {
				all.holders[d] = append(all.holders[d], name)
			}
		}
	}
	return all.holders[d]
}
