package export

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/base/progress"
	"github.com/kreg-dev/kreg/internal/image/imageref"
)

// Input is an archive that is open for import.
type Input struct {
	io.ReadCloser
	// file is nil for standard input.
	file *os.File
	name string
	size int64 // 0 if it is not known
}

// Open opens the archive at path, or stdin for "-".
func Open(path string, stdin io.Reader) (*Input, error) {
	if path == "-" {
		return &Input{ReadCloser: io.NopCloser(stdin), name: "standard input"}, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err == nil && info.IsDir() {
		err = fmt.Errorf("%s is a folder; give the file that `kreg export` wrote, "+
			"or use `kreg load` for an OCI directory", path)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &Input{ReadCloser: file, file: file, name: path, size: info.Size()}, nil
}

// Import is [Import] for this archive, with its progress on a display.
func (in *Input) Import(ctx context.Context, c *client.Client, display *progress.Display) ([]Image, error) {
	transfer := display.Start("import", in.size)
	images, err := Import(ctx, c, io.TeeReader(in, transfer))
	transfer.Done(err)
	if err != nil {
		return nil, fmt.Errorf("cannot import %s: %w", in.name, err)
	}
	return images, nil
}

// ImportFirst stores those of the images that the archive has, and leaves all of it to
// be read by Import. It reports false if that cannot be done, as for a pipe or an
// archive in another order. If the archive is at fault, Import says how.
func (in *Input) ImportFirst(ctx context.Context, c *client.Client, images []imageref.Ref) bool {
	if in.size == 0 {
		return false
	}
	chosen := func(listed Image) bool { return slices.ContainsFunc(images, listed.is) }
	_, err := importOnly(ctx, c, io.NewSectionReader(in.file, 0, in.size), chosen)
	return err == nil || errors.Is(err, errNoneChosen)
}

// is reports whether a pull of ref may mean this image.
func (i Image) is(ref imageref.Ref) bool {
	if ref.Digest != "" {
		return i.Ref.Repository == ref.Repository && i.Ref.Digest == ref.Digest
	}
	return i.Ref.WithDigest("") == ref
}
