package store

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"

	"github.com/opencontainers/go-digest"
)

// ErrDigestMismatch reports content that is not what its digest promised.
var ErrDigestMismatch = errors.New("digest mismatch")

const (
	// buffersInFlight lets hashing lag behind the network without stalling it.
	buffersInFlight = 4
	// writeBackEvery keeps the disk busy during a long transfer, so that little is left for the last sync.
	writeBackEvery = 16 << 20
)

type buffer [256 << 10]byte

// Writer receives one blob. Nobody can find the blob until Commit has verified
// and synced it. One goroutine at a time may write; any may call ReadAt.
type Writer struct {
	store    *Store
	digester digest.Digester
	algo     digest.Algorithm
	size     int64

	syncing sync.Mutex // held while a write-back runs
	syncErr error      // the kernel reports a failed write-back only once

	mu        sync.RWMutex // guards file against readers while it is renamed
	file      *os.File     // nil until the first byte
	committed digest.Digest
}

// NewWriter starts a blob whose digest will probably use algo. The caller must Close it.
func (s *Store) NewWriter(algo digest.Algorithm) *Writer {
	return &Writer{store: s, algo: algo, digester: algo.Digester()}
}

// Size returns the number of bytes written.
func (w *Writer) Size() int64 { return w.size }

// Append copies r to the end of the blob, hashing on a second goroutine.
// progress, if not nil, is told each new size. After an error the blob is unusable.
func (w *Writer) Append(r io.Reader, progress func(size int64)) error {
	unhashed := make(chan []byte, buffersInFlight)
	var hashing sync.WaitGroup
	hashing.Go(func() {
		for chunk := range unhashed {
			w.digester.Hash().Write(chunk)
			w.store.buffers.Put((*buffer)(chunk[:cap(chunk)]))
		}
	})
	defer hashing.Wait()
	defer close(unhashed)

	for {
		buf := w.store.buffers.Get().(*buffer)
		n, readErr := r.Read(buf[:])
		if err := w.write(buf[:n]); err != nil {
			return err
		}
		unhashed <- buf[:n]
		if progress != nil && n > 0 {
			progress(w.size)
		}
		if errors.Is(readErr, io.EOF) {
			return nil
		}
		if readErr != nil {
			return readErr
		}
	}
}

func (w *Writer) write(chunk []byte) error {
	if len(chunk) == 0 {
		return nil
	}
	if err := w.create(); err != nil {
		return err
	}
	before := w.size
	n, err := w.file.WriteAt(chunk, w.size)
	w.size += int64(n)
	if before/writeBackEvery != w.size/writeBackEvery && w.syncing.TryLock() {
		go func() {
			defer w.syncing.Unlock()
			w.syncErr = errors.Join(w.syncErr, w.file.Sync())
		}()
	}
	return err
}

func (w *Writer) create() (err error) {
	if w.file == nil {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.file, err = createIn(w.store.tempDir(), fileMode)
	}
	return err
}

// ReadAt reads bytes that Append has reported, before or after Commit.
func (w *Writer) ReadAt(p []byte, offset int64) (int, error) {
	w.mu.RLock()
	defer w.mu.RUnlock()
	if w.committed == "" {
		return w.file.ReadAt(p, offset)
	}
	f, err := os.Open(w.store.blobPath(w.committed))
	if err != nil {
		return 0, err
	}
	defer f.Close()
	return f.ReadAt(p, offset)
}

// Commit stores the blob as ref, if that is its digest. Prune spares a pushed
// blob until its manifest arrives.
func (w *Writer) Commit(ref Ref, origin Origin) error {
	if err := w.create(); err != nil {
		return err
	}
	if err := w.verify(ref.Digest); err != nil {
		return err
	}
	w.syncing.Lock()
	defer w.syncing.Unlock()
	if err := errors.Join(w.syncErr, w.file.Sync()); err != nil {
		return err
	}

	s := w.store
	defer s.change(ref.Repo)()
	if err := w.publish(ref.Digest); err != nil {
		return err
	}
	if origin == Pushed {
		s.claims.add(ref, pushLifetime)
	}
	return s.writeLink(s.layerPath(ref, "link"), ref.Digest)
}

func (w *Writer) verify(want digest.Digest) (err error) {
	got := w.digester.Digest()
	if want.Algorithm() != w.algo {
		if got, err = want.Algorithm().FromReader(io.NewSectionReader(w.file, 0, w.size)); err != nil {
			return err
		}
	}
	if got != want {
		return fmt.Errorf("%w: the %d bytes sent as %s are %s", ErrDigestMismatch, w.size, want, got)
	}
	return nil
}

// publish closes the file first, because Windows does not rename an open one.
func (w *Writer) publish(d digest.Digest) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.file.Close(); err != nil {
		return err
	}
	path := w.store.blobPath(d)
	if info, err := os.Stat(path); err == nil && info.Size() == w.size {
		_ = os.Remove(w.file.Name()) // or the next start does
	} else if err := makeDir(filepath.Dir(path)); err != nil {
		return err
	} else if err := os.Rename(w.file.Name(), path); err != nil {
		return err
	}
	w.committed = d
	return nil
}

// Close discards the blob unless it was committed.
func (w *Writer) Close() {
	w.syncing.Lock()
	defer w.syncing.Unlock()
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.file != nil && w.committed == "" {
		_ = w.file.Close()
		_ = os.Remove(w.file.Name()) // or the next start does
	}
}
