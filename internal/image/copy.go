package image

import (
	"context"
	"errors"
	"io"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// parallelBlobs is how many blobs of one image are sent at once.
const parallelBlobs = 4

// Copy writes m, and all below it that is not Absent, to a destination under a
// tag or its digest. The reference is written last, so a failure leaves it as it
// was. Only the blobs that the destination lacks are read; progress, which may be
// nil, gets a copy of those bytes from several goroutines.
func Copy(ctx context.Context, m *Manifest, to Destination, reference string, progress io.Writer) error {
	uploads, uploadCtx := errgroup.WithContext(ctx)
	uploads.SetLimit(parallelBlobs)
	for _, blob := range m.Blobs() {
		uploads.Go(func() error { return copyBlob(uploadCtx, blob, to, progress) })
	}
	if err := uploads.Wait(); err != nil {
		return err
	}
	return copyManifests(ctx, m, to, reference)
}

func copyManifests(ctx context.Context, m *Manifest, to Destination, reference string) error {
	for _, child := range m.Children {
		if err := copyManifests(ctx, child, to, child.Digest.String()); err != nil {
			return err
		}
	}
	return to.PutManifest(ctx, reference, m)
}

// copyBlob returns the source's error in preference to the destination's, which
// is then only its consequence.
func copyBlob(ctx context.Context, blob Blob, to Destination, progress io.Writer) error {
	source := &blobSource{blob: blob, progress: progress}
	err := to.PutBlob(ctx, Blob{Descriptor: blob.Descriptor, Open: source.open})
	if cause := source.failure.Load(); err != nil && cause != nil {
		return *cause
	}
	return err
}

// errSource is all that a destination is told of a failed read. Told more,
// go-containerregistry would add its retries to those that the source has made.
var errSource = errors.New("the blob could not be read")

// blobSource opens a blob for a destination, and keeps the first failure.
type blobSource struct {
	blob     Blob
	progress io.Writer
	failure  atomic.Pointer[error]
}

func (s *blobSource) open(ctx context.Context) (io.ReadCloser, error) {
	content, err := s.blob.Open(ctx)
	if err != nil {
		return nil, s.fail(err)
	}
	return blobReader{content, s}, nil
}

func (s *blobSource) fail(err error) error {
	s.failure.CompareAndSwap(nil, &err)
	return errSource
}

type blobReader struct {
	io.ReadCloser
	source *blobSource
}

func (r blobReader) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	if r.source.progress != nil {
		_, _ = r.source.progress.Write(p[:n]) // A display cannot fail a copy.
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return n, r.source.fail(err)
	}
	return n, err
}
