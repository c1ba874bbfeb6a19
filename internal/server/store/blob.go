package store

import (
	"errors"
	"os"

	"github.com/opencontainers/go-digest"
)

// Blob describes stored content.
type Blob struct {
	Size int64
	// file differs from the digest asked for in a store that distribution
	// wrote: it keeps sha512 uploads under their sha256.
	file digest.Digest
}

// Blob finds a blob for ref.Repo, whichever repository it was stored for,
// unless it was deleted from ref.Repo.
func (s *Store) Blob(ref Ref) (Blob, error) { return s.blobs.get(ref, s.loadBlob) }

// HasBlob reports whether Blob finds it.
func (s *Store) HasBlob(ref Ref) bool {
	_, err := s.Blob(ref)
	return err == nil
}

func (s *Store) loadBlob(ref Ref) (Blob, error) {
	file, err := s.blobFile(ref)
	if err != nil {
		return Blob{}, err
	}
	if s.isHidden(Ref{ref.Repo, file}) {
		return Blob{}, ErrNotFound
	}
	info, err := os.Stat(s.blobPath(file))
	if err != nil {
		return Blob{}, notFound(err)
	}
	return Blob{Size: info.Size(), file: file}, nil
}

// blobFile returns the digest under which ref's content is filed, if it is stored.
func (s *Store) blobFile(ref Ref) (digest.Digest, error) {
	file, err := readLink(s.layerPath(ref, linkFile))
	if !errors.Is(err, ErrNotFound) {
		return file, err
	}
	if _, err := os.Stat(s.layerPath(ref, tombstoneFile)); err == nil {
		return "", ErrNotFound
	}
	if s.isManifest(ref.Digest) {
		return "", ErrNotFound
	}
	return ref.Digest, nil
}

// isManifest keeps shared manifests off the blob route, where containerd looks
// after a miss and would then mistake them for content of an unknown type.
func (s *Store) isManifest(d digest.Digest) bool {
	if !s.startsLikeJSON(d) {
		return false
	}
	_, err := s.SharedManifest(d)
	return err == nil
}

func (s *Store) startsLikeJSON(d digest.Digest) bool {
	f, err := os.Open(s.blobPath(d))
	if err != nil {
		return false
	}
	defer f.Close()
	var first [1]byte
	_, err = f.Read(first[:])
	return err == nil && first[0] == '{'
}

// OpenedBlob is a blob's file, which may still be being hashed.
type OpenedBlob struct {
	*os.File
	check *check
}

// IsChecked reports whether Check would return at once.
func (b OpenedBlob) IsChecked() bool {
	select {
	case <-b.check.done:
		return true
	default:
		return false
	}
}

// Check returns once the file is known to match its digest, or not to.
// A reader should hold the last byte back until then.
func (b OpenedBlob) Check() error { return b.check.wait() }

// OpenBlob opens what Blob finds. A blob is hashed at its first use, and again
// when its file changes. A small one that is damaged is not found.
func (s *Store) OpenBlob(ref Ref) (OpenedBlob, error) {
	blob, err := s.Blob(ref)
	if err != nil {
		return OpenedBlob{}, err
	}
	path := s.blobPath(blob.file)
	info, err := os.Stat(path)
	if err != nil {
		return OpenedBlob{}, s.vanished(err)
	}
	opened := OpenedBlob{check: s.checkFile(blob.file, info)}
	if info.Size() <= smallBlob || opened.IsChecked() {
		if err := opened.Check(); err != nil {
			return OpenedBlob{}, err
		}
	}
	opened.File, err = os.Open(path)
	if err != nil {
		return OpenedBlob{}, s.vanished(err)
	}
	return opened, nil
}

// ClaimBlob is Blob for a client that may go on to push a manifest without uploading
// the blob. So it does not find a damaged one, and Prune spares the blob until then.
func (s *Store) ClaimBlob(ref Ref) (Blob, error) {
	blob, err := s.soundBlob(ref)
	if err != nil {
		return Blob{}, err
	}
	s.blobClaims.add(Ref{ref.Repo, blob.file}, askLifetime)
	return s.Blob(ref) // a sweep may have come first
}

func (s *Store) soundBlob(ref Ref) (Blob, error) {
	blob, err := s.Blob(ref)
	if err != nil {
		return Blob{}, err
	}
	if err := s.awaitCheck(blob.file); err != nil {
		return Blob{}, err
	}
	return blob, nil
}

// MountBlob links into ref.Repo a blob that is stored for any repository.
// from may name one that has it, or be empty.
func (s *Store) MountBlob(ref Ref, from string) error {
	source := ref
	if from != "" && !s.HasBlob(ref) {
		source.Repo = from
	}
	// Hashed before sweeps are held off, and so looked up again after.
	if _, err := s.soundBlob(source); err != nil {
		return err
	}
	defer s.change(ref.Repo)()
	blob, err := s.Blob(source)
	if err != nil {
		return err
	}
	s.blobClaims.add(Ref{ref.Repo, blob.file}, pushLifetime)
	return s.writeLink(s.layerPath(ref, linkFile), blob.file)
}

// DeleteBlob removes a blob from one repository. Prune frees its bytes.
func (s *Store) DeleteBlob(ref Ref) error {
	s.writes.Lock()
	defer s.writes.Unlock()
	blob, err := s.Blob(ref)
	if err != nil {
		return err
	}
	defer s.blobs.forget(ref)
	s.changed.add(ref.Repo)
	s.blobClaims.end(ref.Repo, blob.file)
	if err := s.writeFile(s.layerPath(ref, tombstoneFile), nil, unsynced); err != nil {
		return err
	}
	return removeFile(s.layerPath(ref, linkFile))
}
