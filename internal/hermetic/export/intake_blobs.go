package export

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/opencontainers/go-digest"

	"github.com/kreg-dev/kreg/internal/api/artifact"
	"github.com/kreg-dev/kreg/internal/image"
)

// blob verifies one file of blobs/, and puts it where it belongs.
func (in *intake) blob(ctx context.Context, name string, size int64, r io.Reader) error {
	hash, err := v1.NewHash(strings.Replace(strings.TrimPrefix(name, blobFolder), "/", ":", 1))
	if err != nil {
		return damaged(fmt.Errorf("%q: %w", name, err))
	}
	if in.only != nil && !in.wants(name) {
		return nil
	}
	content := &checkedReader{r: r, verifier: digest.Digest(hash.String()).Verifier()}
	err = in.route(ctx, name, v1.Descriptor{Digest: hash, Size: size}, content)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	// kreg does not read a blob that it has, but the archive must be right all the same.
	if fault := content.finish(); fault != nil {
		return damaged(fmt.Errorf("%s: %w", name, fault))
	}
	if errors.Is(err, image.ErrCorrupt) {
		return damaged(fmt.Errorf("%s: %w", name, errOtherDigest))
	}
	return err
}

// wants reports whether something that has been read refers to a file.
func (in *intake) wants(name string) bool {
	_, isManifest := in.wantedManifests[name]
	_, isBlob := in.wantedBlobs[name]
	return isManifest || isBlob
}

// route keeps a manifest in memory, sends a layer to kreg, and spools a file that
// nothing has referred to yet.
func (in *intake) route(ctx context.Context, name string, file v1.Descriptor, content *checkedReader) error {
	if repository, ok := in.wantedManifests[name]; ok {
		return in.readManifest(name, repository, file.Size, content)
	}
	if repository, ok := in.wantedBlobs[name]; ok {
		return in.client.Push(repository).PutBlob(ctx, image.Blob{Descriptor: file, Open: content.open})
	}
	return in.keep(name, file.Size, content)
}

// readManifest keeps a manifest, and notes what it refers to.
func (in *intake) readManifest(name, repository string, size int64, r io.Reader) error {
	in.manifestBytes += int(size)
	if in.manifestBytes > maxManifestBytes {
		return fmt.Errorf("its manifests are larger than the limit of %d MiB", maxManifestBytes>>20)
	}
	data, err := readDocument(name, size, r)
	if err != nil {
		return err
	}
	in.manifests[name] = data
	m, err := image.Parse(data, digest.Canonical)
	if err != nil {
		return damaged(fmt.Errorf("%s: %w", name, err))
	}
	for _, child := range m.Manifests {
		in.wantedManifests[blobFile(child.Digest.String())] = repository
	}
	for _, blob := range m.Blobs() {
		name := blobFile(blob.Digest.String())
		// A blob that is stored as private is hidden from the other repositories that need it.
		if _, wanted := in.wantedBlobs[name]; !wanted || repository != artifact.Private {
			in.wantedBlobs[name] = repository
		}
	}
	return nil
}

func (in *intake) keep(name string, size int64, r io.Reader) error {
	if in.spool == nil {
		spool, err := os.CreateTemp("", "kreg-import-")
		if err != nil {
			return err
		}
		in.spool = spool
	}
	offset, err := in.spool.Seek(0, io.SeekEnd)
	if err == nil {
		_, err = io.Copy(in.spool, r)
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("keeping a temporary copy: %w; set TMPDIR to a folder with more room", failure)
	}
	in.early[name] = io.NewSectionReader(in.spool, offset, size)
	return err
}

// Manifest, Has and Blob make an intake that has been read an image.Source.
func (in *intake) Manifest(_ context.Context, reference string) (*image.Manifest, error) {
	file, ok := in.kept(reference)
	if !ok {
		return nil, fmt.Errorf("manifest %s was %w", reference, image.ErrNotFound)
	}
	data, err := readDocument(blobFile(reference), file.Size(), file)
	if err != nil {
		return nil, err
	}
	return image.ParseAs(data, reference)
}

func (in *intake) Has(_ context.Context, blob v1.Descriptor) (bool, error) {
	return in.seen[blobFile(blob.Digest.String())], nil
}

func (in *intake) Blob(_ context.Context, blob v1.Descriptor) (io.ReadCloser, error) {
	file, ok := in.kept(blob.Digest.String())
	if !ok {
		return nil, fmt.Errorf("%s was removed from kreg during the import; import again", blob.Digest)
	}
	return io.NopCloser(file), nil
}

// kept opens a file that did not go straight to kreg.
func (in *intake) kept(digest string) (*io.SectionReader, bool) {
	if data, ok := in.manifests[blobFile(digest)]; ok {
		return io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))), true
	}
	if file, ok := in.early[blobFile(digest)]; ok {
		return io.NewSectionReader(file, 0, file.Size()), true
	}
	return nil, false
}

// checkedReader hashes one file of the tar, unless it is opened for kreg, which does
// that itself. It has a lock because an HTTP client may go on reading a body after
// its request has failed.
type checkedReader struct {
	mu       sync.Mutex
	r        io.Reader
	verifier digest.Verifier
	opened   bool
	err      error
}

// errStream is all that an upload learns of a fault, which finish reports.
var errStream = errors.New("the archive cannot be read again; repeat the import")

var errOtherDigest = errors.New("its content has another digest")

func (c *checkedReader) open(context.Context) (io.ReadCloser, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.opened {
		return nil, errStream
	}
	c.opened = true
	return io.NopCloser(c), nil
}

func (c *checkedReader) Read(p []byte) (n int, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err == nil {
		n, c.err = c.r.Read(p)
	}
	if !c.opened {
		_, _ = c.verifier.Write(p[:n]) // A hash takes all.
	}
	if c.err != nil && !errors.Is(c.err, io.EOF) {
		return n, errStream
	}
	return n, c.err
}

// finish reads what is left, and says what is wrong with the file.
func (c *checkedReader) finish() error {
	_, _ = io.Copy(io.Discard, c)
	c.mu.Lock()
	defer c.mu.Unlock()
	if !errors.Is(c.err, io.EOF) {
		return c.err
	}
	if !c.opened && !c.verifier.Verified() {
		return errOtherDigest
	}
	return nil
}
