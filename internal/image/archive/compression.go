package archive

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"errors"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
)

type compression string

const (
	none      compression = ""
	withGzip  compression = "gzip"
	withZstd  compression = "zstd"
	withBzip2 compression = "bzip2"
	withXz    compression = "xz"
)

// decompress undoes the compressions that docker load does.
func decompress(r io.Reader) (io.ReadCloser, compression, error) {
	buffered := bufio.NewReader(r)
	magic, err := buffered.Peek(6)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, none, err
	}
	switch {
	case bytes.HasPrefix(magic, []byte("\x1f\x8b")):
		plain, err := gzip.NewReader(buffered)
		return plain, withGzip, err
	case bytes.HasPrefix(magic, []byte("\x28\xb5\x2f\xfd")):
		plain, err := zstd.NewReader(buffered, zstd.WithDecoderLowmem(true))
		if err != nil {
			return nil, withZstd, err
		}
		return plain.IOReadCloser(), withZstd, nil
	case bytes.HasPrefix(magic, []byte("BZh")):
		return io.NopCloser(bzip2.NewReader(buffered)), withBzip2, nil
	case bytes.HasPrefix(magic, []byte("\xfd7zXZ\x00")):
		plain, err := xz.NewReader(buffered)
		return io.NopCloser(plain), withXz, err
	}
	return io.NopCloser(buffered), none, nil
}

// Decompress returns the tar in a layer, however that is compressed.
func Decompress(layer io.Reader) (io.ReadCloser, error) {
	plain, _, err := decompress(layer)
	return plain, err
}
