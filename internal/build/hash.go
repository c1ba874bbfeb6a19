package build

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"runtime"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/kreg-dev/kreg/internal/layer"
	"github.com/kreg-dev/kreg/internal/project"
)

// usePath makes a file or a directory, named as in kreg.yaml, an input.
func (j *job) usePath(ctx context.Context, name string) error {
	files, err := j.tree(name, "/")
	if err != nil {
		return err
	}
	return j.useFiles(ctx, name, files)
}

// tree lists a path of kreg.yaml as it would lie at target in an image.
func (j *job) tree(name, target string) ([]layer.File, error) {
	files, err := layer.Tree(j.Project.Path(name), target)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s does not exist; make it first, or correct the path, which is relative to %s", j.Project.Path(name), project.ConfigFile)
	}
	return files, err
}

// useFiles makes the paths, contents and executable bits of files one input.
func (j *job) useFiles(ctx context.Context, what string, files []layer.File) error {
	contents := make([][]byte, len(files))
	hashing, ctx := errgroup.WithContext(ctx)
	hashing.SetLimit(runtime.GOMAXPROCS(0))
	for i, f := range files {
		if f.Source != "" {
			hashing.Go(func() (err error) {
				if err = ctx.Err(); err == nil {
					contents[i], err = j.hashes.of(f.Source)
				}
				return err
			})
		}
	}
	if err := hashing.Wait(); err != nil {
		return err
	}
	all := sha256.New()
	for i, f := range files {
		fmt.Fprintf(all, "%q %t %t %q %x\n", f.Path, f.Dir, f.Executable, f.Link, contents[i])
	}
	j.inputs[what] = fmt.Sprintf("sha256:%x", all.Sum(nil))
	return nil
}

// fileHashes reads each file once, however many images use it.
type fileHashes struct {
	byPath sync.Map // string to func() ([]byte, error)
}

func (h *fileHashes) of(path string) ([]byte, error) {
	once, _ := h.byPath.LoadOrStore(path, sync.OnceValues(func() ([]byte, error) {
		f, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer f.Close()
		sum := sha256.New()
		_, err = io.Copy(sum, f)
		return sum.Sum(nil), err
	}))
	return once.(func() ([]byte, error))()
}
