package export

import (
	"archive/tar"
	"bufio"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/opencontainers/go-digest"

	"github.com/kreg-dev/kreg/internal/image"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/project/lockfile"
)

const (
	bufferSize = 256 << 10
	// chunkSize is enough work to be worth sharing between two processors.
	chunkSize = 1 << 20
)

// Write streams the archive to w. The same contents give the same bytes.
func (c *Contents) Write(ctx context.Context, w io.Writer) error {
	index, err := c.index()
	if err != nil {
		return err
	}
	if len(index) > image.MaxDocument { // Import would refuse it.
		return fmt.Errorf("the list of its %d entries is larger than the limit of %d MiB; export fewer, by name",
			len(c.entries), image.MaxDocument>>20)
	}
	buffered := bufio.NewWriterSize(w, bufferSize)
	archive := writer{tar.NewWriter(buffered), make([]byte, chunkSize)}
	if err := archive.add(ctx, layoutFile, image.BlobOf("", []byte(`{"imageLayoutVersion":"1.0.0"}`))); err != nil {
		return err
	}
	if err := archive.add(ctx, indexFile, image.BlobOf("", index)); err != nil {
		return err
	}
	var names []string
	for _, blob := range c.blobs() {
		name := blobFile(blob.Digest.String())
		names = append(names, name)
		if err := archive.add(ctx, name, blob); err != nil {
			return err
		}
	}
	if err := archive.add(ctx, sumFile, image.BlobOf("", []byte(checksum(index, names)))); err != nil {
		return err
	}
	if err := archive.Close(); err != nil {
		return err
	}
	return buffered.Flush()
}

// WriteFile is like Write, and leaves what was at path if it fails. progress
// gets a copy of the bytes.
func (c *Contents) WriteFile(ctx context.Context, path string, progress io.Writer) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		// A pipe or a device is written to, not replaced.
		return c.writeTo(ctx, path, os.O_WRONLY, progress)
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	temp := fmt.Sprintf("%s.%.8s.partial", path, rand.Text())
	defer os.Remove(temp)
	if err := c.writeTo(ctx, temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, progress); err != nil {
		if failure, ok := errors.AsType[*fs.PathError](err); ok {
			failure.Path = path
		}
		return err
	}
	return os.Rename(temp, path)
}

func (c *Contents) writeTo(ctx context.Context, path string, flag int, progress io.Writer) error {
	file, err := os.OpenFile(path, flag, 0o666)
	if err != nil {
		return err
	}
	if err := c.Write(ctx, io.MultiWriter(file, progress)); err != nil {
		_ = file.Close()
		return err
	}
	return file.Close()
}

// index returns the content of indexFile.
func (c *Contents) index() ([]byte, error) {
	index := v1.IndexManifest{
		SchemaVersion: 2,
		MediaType:     types.OCIImageIndex,
		Annotations:   map[string]string{versionKey: strconv.Itoa(c.version())},
	}
	// Other tools see only the first entry of a name, which is what it resolves to.
	resolvesTo := map[string]Image{}
	for _, e := range c.entries {
		name := lockfile.Key(e.Ref)
		if _, taken := resolvesTo[name]; !taken && e.role == named {
			resolvesTo[name] = e.Image
		}
		first := resolvesTo[name]
		isFirst := first.Ref == e.Ref && first.Origin == e.Origin
		index.Manifests = append(index.Manifests, v1.Descriptor{
			MediaType:   e.manifest.MediaType,
			Digest:      e.manifest.Digest,
			Size:        e.manifest.Size,
			Annotations: e.annotations(isFirst),
		})
	}
	return json.Marshal(index)
}

// version returns the oldest version of the format that holds the contents.
func (c *Contents) version() int {
	if slices.ContainsFunc(c.entries, func(e entry) bool { return e.role == fileEntry }) {
		return version
	}
	return imagesVersion
}

// annotations describe an entry of the index. Only the first image of a name has
// the annotations by which other tools find it.
func (i Image) annotations(isFirst bool) map[string]string {
	annotations := map[string]string{nameKey: i.Name().Name, originKey: string(i.Origin)}
	if i.role != named {
		annotations[roleKey] = string(i.role)
	}
	if isFirst && i.role != referrer {
		annotations[ociNameKey] = lockfile.Key(i.Ref)
	}
	if isFirst && i.role == named && imageref.IsUpstream(i.Ref.Repository) {
		annotations[containerdNameKey] = lockfile.Key(i.Ref)
	}
	return annotations
}

type writer struct {
	*tar.Writer
	buffer []byte
}

// add checks the blob, so that a damaged store fails the job that can repair it.
func (w writer) add(ctx context.Context, name string, blob image.Blob) error {
	content, err := blob.Open(ctx)
	if err != nil {
		return fmt.Errorf("reading %s: %w", blob.Digest, err)
	}
	defer content.Close()
	header := &tar.Header{Typeflag: tar.TypeReg, Name: name, Size: blob.Size, Mode: 0o644, ModTime: time.Unix(0, 0)}
	if err := w.WriteHeader(header); err != nil {
		return err
	}
	verifier := digest.Digest(blob.Digest.String()).Verifier()
	if err := w.copy(content, blob.Size, verifier); err != nil {
		return err
	}
	if !verifier.Verified() {
		return fmt.Errorf("%s is damaged in kreg's store; "+
			"remove its image with kreg rm and kreg prune, and fetch it again", blob.Digest)
	}
	return nil
}

// copy hashes each chunk while it is being written.
func (w writer) copy(content io.Reader, size int64, hash io.Writer) error {
	for left := size; left > 0; left -= chunkSize {
		chunk := w.buffer[:min(left, chunkSize)]
		if _, err := io.ReadFull(content, chunk); err != nil {
			return err
		}
		var hashing sync.WaitGroup
		hashing.Go(func() { _, _ = hash.Write(chunk) })
		_, err := w.Write(chunk)
		hashing.Wait()
		if err != nil {
			return err
		}
	}
	return nil
}
