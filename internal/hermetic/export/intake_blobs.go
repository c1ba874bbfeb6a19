package export

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/opencontainers/go-digest"

	"github.com/kreg-dev/kreg/internal/image"
)

// blob verifies one file of blobs/, and puts it where it belongs.
func (in *intake) blob(ctx context.Context, name string, size int64, r io.Reader) (err error) {
	want := digest.Digest(strings.Replace(strings.TrimPrefix(name, blobFolder), "/", ":", 1))
	if err := want.Validate(); err != nil {
		return damaged(fmt.Errorf("%q: %w", name, err))
	}
	content := &checkedReader{r: r, verifier: want.Verifier()}
	if repository, ok := in.wantedManifests[name]; ok {
		err = in.manifest(name, repository, size, content)
	} else if repository, ok := in.wantedBlobs[name]; ok {
		hash := v1.Hash{Algorithm: want.Algorithm().String(), Hex: want.Encoded()}
		err = in.client.Push(repository).PutBlob(ctx, image.Blob{Descriptor: v1.Descriptor{Digest: hash, Size: size}, Open: content.open})
	} else {
		err = in.keep(name, size, content)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	// kreg does not read a blob that it has, but the archive must be right all the same.
	if fault := content.finish(); fault != nil {
		return damaged(fmt.Errorf("%s: %w", name, fault))
	}
	return err
}

// manifest keeps a manifest, and notes what it refers to.
func (in *intake) manifest(name, repository string, size int64, r io.Reader) error {
	if in.manifestBytes += int(size); in.manifestBytes > maxManifestBytes {
		return fmt.Errorf("its manifests are larger than the limit of %d MiB", maxManifestBytes>>20)
	}
	data, err := readDocument(name, size, r)
	if err != nil {
		return err
	}
	in.manifests[name] = data
	var refers struct {
		Config            v1.Descriptor
		Layers, Manifests []v1.Descriptor
	}
	if err := json.Unmarshal(data, &refers); err != nil {
		return damaged(fmt.Errorf("%s: %w", name, err))
	}
	for _, child := range refers.Manifests {
		in.wantedManifests[blobFile(child.Digest)] = repository
	}
	for _, blob := range append(refers.Layers, refers.Config) {
		in.wantedBlobs[blobFile(blob.Digest)] = repository
	}
	return nil
}

func (in *intake) keep(name string, size int64, r io.Reader) (err error) {
	if in.spool == nil {
		if in.spool, err = os.CreateTemp("", "kreg-import-"); err != nil {
			return err
		}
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

// Manifest, Has and Blob make an intake that has been read an artifact.Source.
func (in *intake) Manifest(_ context.Context, ref string) (*image.Manifest, error) {
	name := blobFolder + strings.Replace(ref, ":", "/", 1)
	if data, ok := in.manifests[name]; ok {
		return image.ParseAs(data, ref)
	}
	if file, ok := in.early[name]; ok {
		data, err := readDocument(name, file.Size(), io.NewSectionReader(file, 0, file.Size()))
		if err != nil {
			return nil, err
		}
		return image.ParseAs(data, ref)
	}
	return nil, fmt.Errorf("manifest %s was %w", ref, image.ErrNotFound)
}

func (in *intake) Has(_ context.Context, blob v1.Descriptor) (bool, error) {
	return in.seen[blobFile(blob.Digest)], nil
}

func (in *intake) Blob(_ context.Context, blob v1.Descriptor) (io.ReadCloser, error) {
	name := blobFile(blob.Digest)
	if file, ok := in.early[name]; ok {
		return io.NopCloser(io.NewSectionReader(file, 0, file.Size())), nil
	}
	if data, ok := in.manifests[name]; ok {
		return io.NopCloser(bytes.NewReader(data)), nil
	}
	return nil, fmt.Errorf("%s was removed from kreg during the import; import again", blob.Digest)
}

// checkedReader hashes one file of the tar. It has a lock because an HTTP
// client may go on reading a body after its request has failed.
type checkedReader struct {
	mu       sync.Mutex
	r        io.Reader
	verifier digest.Verifier
	opened   bool
	err      error
}

// errStream is all that an upload learns of a fault, which keeps it from retrying.
var errStream = errors.New("the archive cannot be read again; repeat the import")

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
		n, c.err = io.TeeReader(c.r, c.verifier).Read(p)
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
	if !c.verifier.Verified() {
		return errors.New("its content has another digest")
	}
	return nil
}
