package fakeoperator

import (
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
		differs, err := holdsOtherBundle(path, content)
		if err != nil {
			return nil, fmt.Errorf("reading %s: %w", path, err)
		}
		if differs && !force {
			const advice = "choose another --output-dir, or pass --force to replace it"
			return nil, fmt.Errorf("%s holds a different bundle: %s", path, advice)
		}
		paths = append(paths, path)
		contents = append(contents, content)
	}
	for i, path := range paths {
		if err := replaceBundle(path, contents[i]); err != nil {
			return nil, fmt.Errorf("writing the bundle %s: %w", path, err)
		}
	}
	return paths, nil
}

func holdsOtherBundle(path string, content fs.FS) (bool, error) {
	want, err := bundleFiles(content)
	if err != nil {
		return false, err
	}
	have, err := bundleFiles(os.DirFS(path))
	if err != nil {
		return false, err
	}
	return len(have) > 0 && !maps.Equal(have, want), nil
}

func replaceBundle(path string, content fs.FS) error {
	for _, dir := range []string{"manifests", "metadata"} {
		if err := os.RemoveAll(filepath.Join(path, dir)); err != nil {
			return err
		}
	}
	return os.CopyFS(path, content)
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
