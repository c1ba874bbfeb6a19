package archive

import (
	"archive/tar"
	"context"
	"errors"
	"io"
	"io/fs"

	"github.com/kreg-dev/kreg/internal/image"
)

// EachFile calls visit with the absolute path, the header and the content of each
// entry of a layer, until visit returns an error. fs.SkipAll ends it without one.
func EachFile(ctx context.Context, layer image.Blob, visit func(name string, header *tar.Header, content io.Reader) error) error {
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
	for files := tar.NewReader(plain); ; {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := visit(inside(header.Name), header, files); errors.Is(err, fs.SkipAll) {
			return nil
		} else if err != nil {
			return err
		}
	}
}
