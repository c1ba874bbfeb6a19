package store

import (
	"path/filepath"

	"github.com/opencontainers/go-digest"
)

// layout names the files of a data directory. distribution keeps its own
// version of these paths private; the tests against its server hold the two together.
type layout struct{ dir string }

// distribution's files that hold a digest.
const (
	linkFile    = "link"
	currentLink = "current/link" // of a tag
)

// Files that kreg adds to distribution's directories, where distribution ignores them.
const (
	cachedFile    = "cached"  // beside a tag's current/: what the upstream last said
	tombstoneFile = "deleted" // in place of a layer's link: hides the shared blob
)

// StatePath returns where the daemon's own file of that name is.
func (l layout) StatePath(name string) string { return filepath.Join(l.dir, "kreg", name) }

func (l layout) tempDir() string { return l.StatePath("tmp") }

func (l layout) root(elem ...string) string {
	return filepath.Join(l.dir, "docker/registry/v2", filepath.Join(elem...))
}

func (l layout) blobDir(d digest.Digest) string {
	return l.root("blobs", string(d.Algorithm()), d.Encoded()[:2], d.Encoded())
}

func (l layout) blobPath(d digest.Digest) string { return filepath.Join(l.blobDir(d), "data") }

func (l layout) repoPath(repo string, elem ...string) string {
	return l.root("repositories", repo, filepath.Join(elem...))
}

func (l layout) layerPath(ref Ref, file string) string {
	return l.repoPath(ref.Repo, "_layers", digestPath(ref.Digest), file)
}

func (l layout) revisionPath(ref Ref, file string) string {
	return l.repoPath(ref.Repo, "_manifests/revisions", digestPath(ref.Digest), file)
}

func (l layout) tagPath(repo, tag, file string) string {
	return l.repoPath(repo, "_manifests/tags", tag, file)
}

func (l layout) referrersPath(subject Ref, file string) string {
	return l.repoPath(subject.Repo, "_manifests/referrers", digestPath(subject.Digest), file)
}

func digestPath(d digest.Digest) string { return string(d.Algorithm()) + "/" + d.Encoded() }
