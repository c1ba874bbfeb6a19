package store

import (
	"os"
	"path/filepath"

	"github.com/opencontainers/go-digest"

	"github.com/kreg-dev/kreg/internal/api/artifact"
)

// privateFile, beside a blob's data, says that only private repositories have stored it.
// Such a blob is not shared: knowing its digest, as from a kreg.lock, is not enough to read it.
const privateFile = "private"

func (s *Store) privatePath(d digest.Digest) string { return filepath.Join(s.blobDir(d), privateFile) }

// isHidden reports whether ref's blob is private, and ref.Repo has not stored it.
func (s *Store) isHidden(ref Ref) bool {
	if _, err := os.Stat(s.privatePath(ref.Digest)); err != nil {
		return false
	}
	_, err := readLink(s.layerPath(ref, linkFile))
	return err != nil || !artifact.IsPrivate(ref.Repo)
}

// markPrivacy is for a blob that ref.Repo is about to store.
func (s *Store) markPrivacy(ref Ref) error {
	if !artifact.IsPrivate(ref.Repo) {
		return removeFile(s.privatePath(ref.Digest))
	}
	if _, err := os.Stat(s.blobPath(ref.Digest)); err == nil {
		return nil
	}
	return s.writeFile(s.privatePath(ref.Digest), nil, unsynced)
}
