package store

import (
	"slices"

	"github.com/opencontainers/go-digest"
)

// inventory is the graph of everything stored.
type inventory struct {
	repos map[string]*repoInventory
	blobs map[digest.Digest]*file
	// reposByManifest is made when a reference first needs it.
	reposByManifest map[digest.Digest][]string
}

// file is a blob that was there when the scan began.
type file struct {
	digest digest.Digest
	size   int64
	// refCount counts the uses of it by kept manifests.
	refCount int32
}

type repoInventory struct {
	names []Name
	// digests are sorted. The revision at the same index is nil if it has a torn link or no content.
	digests   []digest.Digest
	revisions []*revision
}

func (r *repoInventory) revision(d digest.Digest) *revision {
	if i, ok := slices.BinarySearch(r.digests, d); ok {
		return r.revisions[i]
	}
	return nil
}

// each yields the revisions that are whole.
func (r *repoInventory) each(yield func(digest.Digest, *revision) bool) {
	for i, rev := range r.revisions {
		if rev != nil && !yield(r.digests[i], rev) {
			return
		}
	}
}

// revision is small, because an inventory holds one for each manifest.
type revision struct {
	// files hold the manifest, its config and its layers.
	files []*file
	// links is nil for a plain image.
	links     *links
	retention retention
	lastUsed  int64 // in Unix nanoseconds
	// refCount counts the names that keep it.
	refCount int32
	// attached says that a stored index lists it, or that its subject is stored.
	attached bool
	named    bool
}

// links lead to the other manifests that a revision keeps.
type links struct {
	children, referrers, references []digest.Digest
}

func (rev *revision) ensureLinks() *links {
	if rev.links == nil {
		rev.links = new(links)
	}
	return rev.links
}

// intern returns d in the text that the inventory has already.
func (all *inventory) intern(d digest.Digest) digest.Digest {
	if f := all.blobs[d]; f != nil {
		return f.digest
	}
	return d
}

func (all *inventory) revision(ref Ref) *revision {
	if repo := all.repos[ref.Repo]; repo != nil {
		return repo.revision(ref.Digest)
	}
	return nil
}

// reach says which links a walk follows.
type reach int

const (
	childrenOnly reach = iota
	// allLinks adds referrers and references.
	allLinks
)

// walk visits root and the stored manifests that it leads to, each once.
func (all *inventory) walk(root Ref, reach reach, visit func(*revision)) {
	seen := map[Ref]bool{}
	for queue := []Ref{root}; len(queue) > 0; queue = queue[1:] {
		ref := queue[0]
		rev := all.revision(ref)
		if rev == nil || seen[ref] {
			continue
		}
		seen[ref] = true
		visit(rev)
		if rev.links != nil {
			queue = append(queue, all.follow(ref.Repo, rev.links, reach)...)
		}
	}
}

func (all *inventory) follow(repo string, links *links, reach reach) []Ref {
	var refs []Ref
	for _, d := range links.children {
		refs = append(refs, Ref{repo, d})
	}
	if reach == childrenOnly {
		return refs
	}
	for _, d := range links.referrers {
		refs = append(refs, Ref{repo, d})
	}
	for _, d := range links.references {
		for _, other := range all.reposOf(d) {
			refs = append(refs, Ref{other, d})
		}
	}
	return refs
}

func (all *inventory) reposOf(d digest.Digest) []string {
	if all.reposByManifest == nil {
		all.reposByManifest = map[digest.Digest][]string{}
		for name, repo := range all.repos {
			for d := range repo.each {
				all.reposByManifest[d] = append(all.reposByManifest[d], name)
			}
		}
	}
	return all.reposByManifest[d]
}
