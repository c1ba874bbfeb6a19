package export

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/base/progress"
)

// Input is an archive that is open for import.
type Input struct {
	io.ReadCloser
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
	return &Input{ReadCloser: file, name: path, size: info.Size()}, nil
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
