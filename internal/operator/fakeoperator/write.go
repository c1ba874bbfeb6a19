package fakeoperator

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"

	"github.com/kreg-dev/kreg/operator/bundle"
)

// WriteBundles writes each bundle to dir/VERSION, and returns those paths.
// People edit these files, so unless force is set it writes nothing when any
// bundle is there with other content.
func WriteBundles(dir string, bundles []*bundle.Bundle, force bool) ([]string, error) {
	var paths []string
	var contents []fs.FS
	for _, b := range bundles {
		path := filepath.Join(dir, b.CSV.Spec.Version.String())
		content, err := b.FS()
		if err != nil {
			return nil, err
		}
		want, wantErr := bundleFiles(content)
		have, haveErr := bundleFiles(os.DirFS(path))
		if err := errors.Join(wantErr, haveErr); err != nil {
			return nil, fmt.Errorf("reading %s: %w", path, err)
		}
		if len(have) > 0 && !maps.Equal(have, want) && !force {
			return nil, fmt.Errorf("%s holds a different bundle: choose another --output-dir, or pass --force to replace it", path)
		}
		paths, contents = append(paths, path), append(contents, content)
	}
	for i, path := range paths {
		err := errors.Join(os.RemoveAll(filepath.Join(path, "manifests")), os.RemoveAll(filepath.Join(path, "metadata")))
		if err == nil {
			err = os.CopyFS(path, contents[i])
		}
		if err != nil {
			return nil, fmt.Errorf("writing the bundle %s: %w", path, err)
		}
	}
	return paths, nil
}

func bundleFiles(fsys fs.FS) (map[string]string, error) {
	names, err := fs.Glob(fsys, "manifests/*")
	if err != nil {
		return nil, err
	}
	metadata, err := fs.Glob(fsys, "metadata/*")
	if err != nil {
		return nil, err
	}
	files := map[string]string{}
	for _, name := range append(names, metadata...) {
		data, err := fs.ReadFile(fsys, name)
		if err != nil {
			return nil, err
		}
		files[name] = string(data)
	}
	return files, nil
}
