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

func (s *Store) loadBlob(ref Ref) (Blob, error) {
	file, err := readLink(s.layerPath(ref, "link"))
	if errors.Is(err, ErrNotFound) {
		if _, err := os.Stat(s.layerPath(ref, tombstoneFile)); err == nil || s.isManifest(ref.Digest) {
			return Blob{}, ErrNotFound
		}
		file = ref.Digest
	} else if err != nil {
		return Blob{}, err
	}
	info, err := os.Stat(s.blobPath(file))
	if err != nil {
		return Blob{}, notFound(err)
	}
	return Blob{Size: info.Size(), file: file}, nil
}

// isManifest keeps shared manifests off the blob route, where containerd looks
// after a miss and would then mistake them for content of an unknown type.
func (s *Store) isManifest(d digest.Digest) bool {
	f, err := os.Open(s.blobPath(d))
	if err != nil {
		return false
	}
	defer f.Close()
	var first [1]byte
	if _, err := f.Read(first[:]); err != nil || first[0] != '{' {
		return false
	}
	_, err = s.SharedManifest(d)
	return err == nil
}

// OpenBlob opens what Blob finds.
func (s *Store) OpenBlob(ref Ref) (*os.File, error) {
	blob, err := s.Blob(ref)
	if err != nil {
		return nil, err
	}
	f, err := os.Open(s.blobPath(blob.file))
	return f, notFound(err)
}

// ClaimBlob is Blob for a client that may go on to push a manifest without
// uploading the blob. Prune spares it until then.
func (s *Store) ClaimBlob(ref Ref) (Blob, error) {
	blob, err := s.Blob(ref)
	if err != nil {
		return Blob{}, err
	}
	s.claims.add(Ref{ref.Repo, blob.file}, askLifetime)
	return s.Blob(ref) // a sweep may have come first
}

// MountBlob links into ref.Repo a blob that is stored for any repository.
// from may name one that has it, or be empty.
func (s *Store) MountBlob(ref Ref, from string) error {
	defer s.change(ref.Repo)()
	blob, err := s.Blob(ref)
	if errors.Is(err, ErrNotFound) && from != "" {
		blob, err = s.Blob(Ref{from, ref.Digest})
	}
	if err != nil {
		return err
	}
	s.claims.add(Ref{ref.Repo, blob.file}, pushLifetime)
	return s.writeLink(s.layerPath(ref, "link"), blob.file)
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
	s.claims.settle(ref.Repo, blob.file)
	if err := s.writeFile(s.layerPath(ref, tombstoneFile), nil, unsynced); err != nil {
		return err
	}
	return removeFile(s.layerPath(ref, "link"))
}
