// Package layer makes image layers whose digest depends only on the paths,
// contents and executable bits of their files: not on times, owners, umask or
// the order in which the files were given.
package layer

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/gzip"
	"io"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// keepLimit is the size up to which a compressed layer stays in memory. A larger
// one is compressed again each time it is read.
const keepLimit = 32 << 20

// New returns a gzip OCI layer of files, owned by root, with their parent
// directories. Files on disk are read when the layer is, and must stay unchanged.
func New(files ...File) (v1.Layer, error) {
	entries, err := arrange(files)
	if err != nil {
		return nil, err
	}
	l := &layer{entries: entries}
	l.diffID = sync.OnceValues(func() (v1.Hash, error) {
		r := pipe(l.writeTar)
		defer r.Close()
		digest, _, err := v1.SHA256(r)
		return digest, err
	})
	l.blob = sync.OnceValues(l.compress)
	return l, nil
}

// Image returns an OCI image of layers on scratch, with no creation time.
func Image(platform v1.Platform, config v1.Config, layers ...v1.Layer) (v1.Image, error) {
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	base, err := mutate.ConfigFile(base, &v1.ConfigFile{
		OS:           platform.OS,
		Architecture: platform.Architecture,
		Variant:      platform.Variant,
		Config:       config,
		RootFS:       v1.RootFS{Type: "layers", DiffIDs: []v1.Hash{}},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, layers...)
}

type layer struct {
	entries []File
	diffID  func() (v1.Hash, error)
	blob    func() (blob, error)
}

type blob struct {
	digest v1.Hash
	size   int64
	data   []byte // nil above keepLimit
}

func (l *layer) MediaType() (types.MediaType, error)  { return types.OCILayer, nil }
func (l *layer) DiffID() (v1.Hash, error)             { return l.diffID() }
func (l *layer) Uncompressed() (io.ReadCloser, error) { return pipe(l.writeTar), nil }

func (l *layer) Digest() (v1.Hash, error) {
	b, err := l.blob()
	return b.digest, err
}

func (l *layer) Size() (int64, error) {
	b, err := l.blob()
	return b.size, err
}

func (l *layer) Compressed() (io.ReadCloser, error) {
	b, err := l.blob()
	if err != nil {
		return nil, err
	}
	if b.data != nil {
		return io.NopCloser(bytes.NewReader(b.data)), nil
	}
	return pipe(l.writeGzip), nil
}

func (l *layer) compress() (blob, error) {
	r := pipe(l.writeGzip)
	defer r.Close()
	var head bytes.Buffer
	kept := io.TeeReader(io.LimitReader(r, keepLimit), &head)
	digest, size, err := v1.SHA256(io.MultiReader(kept, r))
	if size > keepLimit {
		return blob{digest: digest, size: size}, err
	}
	return blob{digest, size, head.Bytes()}, err
}

// writeGzip uses the standard compressor: it is all integer arithmetic, so its
// output is the same on every architecture.
func (l *layer) writeGzip(w io.Writer) error {
	zw, err := gzip.NewWriterLevel(w, gzip.BestSpeed)
	if err != nil {
		return err
	}
	if err := l.writeTar(zw); err != nil {
		return err
	}
	return zw.Close()
}

func (l *layer) writeTar(w io.Writer) error {
	tw := tar.NewWriter(w)
	for _, f := range l.entries {
		if err := f.write(tw); err != nil {
			return err
		}
	}
	return tw.Close()
}

// pipe returns what write writes.
func pipe(write func(io.Writer) error) io.ReadCloser {
	r, w := io.Pipe()
	go func() {
		buffered := bufio.NewWriterSize(w, 64<<10)
		err := write(buffered)
		if err == nil {
			err = buffered.Flush()
		}
		w.CloseWithError(err)
	}()
	return r
}
