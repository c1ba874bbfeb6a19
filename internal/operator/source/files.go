package source

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/kreg-dev/kreg/internal/image/archive"
	"github.com/kreg-dev/kreg/internal/image/tarfs"
	"github.com/kreg-dev/kreg/operator/bundle"
)

// bundleLimit is the size of the largest bundle, as package bundle states it.
const bundleLimit = 128 << 20

// Files returns the source's files. Of an image it reads only those below dirs,
// if any are given. A tar or an image may hold up to limit bytes.
func (s *Source) Files(limit int64, dirs ...string) (files fs.FS, err error) {
	switch {
	case s.Image != nil:
		files, err = tarfs.FromImage(s.Image, limit, dirs...)
	case s.tar != "":
		files, err = readTar(s.tar, limit)
	default:
		files = os.DirFS(s.dir)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.Name, err)
	}
	return files, nil
}

func readTar(path string, limit int64) (fs.FS, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	plain, err := archive.Decompress(file)
	if err != nil {
		return nil, err
	}
	defer plain.Close()
	return tarfs.Read(plain, limit)
}

// Bundle reads the source as a bundle. The error may wrap a [bundle.Problems].
func (s *Source) Bundle() (*bundle.Bundle, error) {
	files, err := s.Files(bundleLimit, "manifests", "metadata", "tests")
	if err != nil {
		return nil, err
	}
	b, err := bundle.FromFS(files)
	return b, Blame(s.Name, err)
}

// Blame puts the name of a bundle's source before an error, which may be nil.
func Blame(name string, err error) error {
	if problems, ok := errors.AsType[bundle.Problems](err); ok && len(problems) > 1 {
		return fmt.Errorf("%s has %d problems:\n%w", name, len(problems), err)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}
