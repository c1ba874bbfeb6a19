package archive

import (
	"archive/tar"
	"context"
	"errors"
	"io"
	"io/fs"

	"github.com/kreg-dev/kreg/internal/image"
)

// Visitor is given the absolute path, the header and the content of a tar's entry.
type Visitor func(name string, header *tar.Header, content io.Reader) error

// EachFile visits each entry of a layer, until visit returns an error. fs.SkipAll
// ends it without one.
func EachFile(ctx context.Context, layer image.Blob, visit Visitor) error {
	stored, err := layer.Open(ctx)
	if err != nil {
		return err
	}
	defer stored.Close()
	plain, err := Decompress(stored)
	if err != nil {
		return err
	}
	defer plain.Close()
	files := tar.NewReader(plain)
	for {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		err = visit(inside(header.Name), header, files)
		if errors.Is(err, fs.SkipAll) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}
