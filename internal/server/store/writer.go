package store

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"sync"

	"github.com/opencontainers/go-digest"
)

// ErrDigestMismatch reports content that is not what its digest promised.
var ErrDigestMismatch = errors.New("digest mismatch")

const (
	// hashInlineUpTo is the size from which a second goroutine for hashing saves more than it costs.
	hashInlineUpTo = 256 << 10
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

// TempFile returns a new file beside the blobs. If the caller does not remove it, the next start does.
func (s *Store) TempFile() (*os.File, error) { return createIn(s.tempDir(), privateMode) }

// Size returns the number of bytes written.
func (w *Writer) Size() int64 { return w.size }

// Digest returns that of the bytes written.
func (w *Writer) Digest() digest.Digest { return w.digester.Digest() }

// Append copies r to the end of the blob. progress, if not nil, is told each new
// size. After an error the blob is unusable.
func (w *Writer) Append(r io.Reader, progress func(size int64)) error {
	ended, err := w.appendUpTo(w.size+hashInlineUpTo, r, progress, w.hash)
	if ended || err != nil {
		return err
	}

	unhashed := make(chan []byte, buffersInFlight)
	var hashing sync.WaitGroup
	hashing.Go(func() {
		for chunk := range unhashed {
			w.hash(chunk)
		}
	})
	defer hashing.Wait()
	defer close(unhashed)
	_, err = w.appendUpTo(math.MaxInt64, r, progress, func(chunk []byte) { unhashed <- chunk })
	return err
}

// appendUpTo copies r until it ends or the blob has size bytes, and gives each chunk to hash.
func (w *Writer) appendUpTo(size int64, r io.Reader, progress func(int64), hash func([]byte)) (ended bool, err error) {
	for w.size < size {
		buf := w.store.buffers.Get().(*buffer)
		n, readErr := r.Read(buf[:])
		if err := w.write(buf[:n]); err != nil {
			return false, err
		}
		hash(buf[:n])
		if progress != nil && n > 0 {
			progress(w.size)
		}
		if errors.Is(readErr, io.EOF) {
			return true, nil
		}
		if readErr != nil {
			return false, readErr
		}
	}
	return false, nil
}

// hash takes in a chunk, and gives its buffer back.
func (w *Writer) hash(chunk []byte) {
	w.digester.Hash().Write(chunk)
	w.store.buffers.Put((*buffer)(chunk[:cap(chunk)]))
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
	if before/writeBackEvery != w.size/writeBackEvery {
		w.startWriteBack()
	}
	return err
}

// startWriteBack does nothing while the last one runs.
func (w *Writer) startWriteBack() {
	if !w.syncing.TryLock() {
		return
	}
	go func() {
		defer w.syncing.Unlock()
		err := w.file.Sync()
		w.syncErr = errors.Join(w.syncErr, err)
	}()
}

func (w *Writer) create() error {
	if w.file != nil {
		return nil
	}
	f, err := createIn(w.store.tempDir(), fileMode)
	if err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.file = f
	return nil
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
	if w.syncErr != nil {
		return w.syncErr
	}
	if err := w.file.Sync(); err != nil {
		return err
	}

	s := w.store
	defer s.change(ref.Repo)()
	defer s.blobs.forget(ref)
	if err := s.markPrivacy(ref); err != nil {
		return err
	}
	if err := w.publish(ref.Digest); err != nil {
		return err
	}
	if origin == Pushed {
		s.blobClaims.add(ref, pushLifetime)
	}
	return s.writeLink(s.layerPath(ref, linkFile), ref.Digest)
}

func (w *Writer) verify(want digest.Digest) error {
	got, err := w.digest(want.Algorithm())
	if err != nil {
		return err
	}
	if got != want {
		return fmt.Errorf("%w: the %d bytes sent as %s are %s", ErrDigestMismatch, w.size, want, got)
	}
	return nil
}

func (w *Writer) digest(algo digest.Algorithm) (digest.Digest, error) {
	if algo == w.algo {
		return w.digester.Digest(), nil
	}
	return algo.FromReader(io.NewSectionReader(w.file, 0, w.size))
}

// publish replaces a file that is there, which may be damaged.
func (w *Writer) publish(d digest.Digest) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	// Windows does not rename an open file.
	if err := w.file.Close(); err != nil {
		return err
	}
	if err := w.store.moveIn(w.file.Name(), d); err != nil {
		return err
	}
	w.committed = d
	return nil
}

func (s *Store) moveIn(source string, d digest.Digest) error {
	if err := makeDir(s.blobDir(d)); err != nil {
		return err
	}
	unlock := s.fileLocks.lock(string(d))
	err := os.Rename(source, s.blobPath(d))
	unlock()
	if err == nil {
		s.trustFile(d)
		return nil
	}
	// Nor does Windows replace a file that is being read.
	if s.awaitCheck(d) == nil {
		return os.Remove(source)
	}
	return err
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
