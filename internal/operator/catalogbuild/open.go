package catalogbuild

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/kreg-dev/kreg/internal/kube/kubeyaml"
	"github.com/kreg-dev/kreg/internal/operator/source"
	"github.com/kreg-dev/kreg/operator/bundle"
	"github.com/kreg-dev/kreg/operator/catalog"
)

const tarLimit = 1 << 30

// part is what one source gives: a catalog's blobs, or bundles to add to them.
type part struct {
	content *catalog.Catalog
	bundles []catalog.Source
}

func (d *Draft) open(ctx context.Context, opener source.Opener, name string) (part, error) {
	if name == "-" && opener.Stdin != nil {
		return d.openStream(ctx, opener, opener.Stdin, "standard input")
	}
	if file, ok := catalogFile(opener.Dir, name); ok {
		r, err := os.Open(file)
		if err != nil {
			return part{}, err
		}
		defer r.Close()
		opener.Dir = filepath.Dir(file)
		return d.openStream(ctx, opener, r, name)
	}
	s, err := opener.Open(ctx, name)
	if err != nil {
		return part{}, err
	}
	defer s.Close()
	if s.Image == nil {
		return d.openFiles(ctx, s)
	}
	config, err := s.Image.ConfigFile()
	if err != nil {
		return part{}, source.Blame(name, err)
	}
	if config.Config.Labels[catalog.DirectoryLabel] != "" {
		content, err := catalog.FromImage(s.Image)
		return part{content: content}, source.Blame(name, err)
	}
	if config.Config.Labels["operators.operatorframework.io.index.database.v1"] != "" {
		return part{}, fmt.Errorf("%s is an SQLite index, not a file-based catalog; convert it with `opm migrate`", name)
	}
	member, err := d.openBundle(ctx, s)
	return part{bundles: []catalog.Source{member}}, err
}

// catalogFile returns the path of a source that is text: a file named as YAML
// or JSON, or a pipe such as a shell's <(...).
func catalogFile(dir, name string) (file string, ok bool) {
	file = name
	if !filepath.IsAbs(file) {
		file = filepath.Join(dir, name)
	}
	info, err := os.Stat(file)
	if err != nil || info.IsDir() {
		return file, false
	}
	return file, kubeyaml.HasExtension(name) || !info.Mode().IsRegular()
}

// openStream reads blobs or a template, whose images may also be paths.
func (d *Draft) openStream(ctx context.Context, opener source.Opener, r io.Reader, name string) (part, error) {
	opener.Stdin = nil
	content, err := catalog.Read(r, name, func(images []string) ([]catalog.Source, error) {
		return inParallel(images, func(image string) (catalog.Source, error) {
			s, err := opener.Open(ctx, image)
			if err != nil {
				return catalog.Source{}, err
			}
			defer s.Close()
			return d.openBundle(ctx, s)
		})
	})
	return part{content: content}, err
}

// openFiles reads a directory or a tar.
func (d *Draft) openFiles(ctx context.Context, s *source.Source) (part, error) {
	files, err := s.Files(tarLimit)
	if err != nil {
		return part{}, err
	}
	dirs := bundleDirs(files)
	if len(dirs) == 0 {
		content, err := catalog.Load(files)
		_, statErr := fs.Stat(files, "kustomization.yaml")
		isKustomization := statErr == nil
		if err != nil && isKustomization {
			_, err = bundle.FromFS(files) // It says how to make a bundle of that.
		}
		return part{content: content}, source.Blame(s.Name, err)
	}
	members, err := inParallel(dirs, func(dir string) (catalog.Source, error) {
		name := filepath.Join(s.Name, dir)
		b, err := loadBundle(files, dir)
		if err != nil {
			return catalog.Source{}, source.Blame(name, err)
		}
		d.check(name, b)
		return d.build(ctx, b)
	})
	return part{bundles: members}, err
}

// bundleDirs returns "." for a bundle, and otherwise the bundles one level down,
// as in the directory of a package with one for each version.
func bundleDirs(files fs.FS) []string {
	if _, err := fs.Stat(files, "manifests"); err == nil {
		return []string{"."}
	}
	var dirs []string
	entries, _ := fs.ReadDir(files, ".") // Reading it as a catalog reports the error.
	for _, entry := range entries {
		has := func(name string) bool {
			_, err := fs.Stat(files, path.Join(entry.Name(), name))
			return err == nil
		}
		if has("manifests") && has("metadata") && !kubeyaml.Ignored(entry.Name()) {
			dirs = append(dirs, entry.Name())
		}
	}
	return dirs
}

func loadBundle(files fs.FS, dir string) (*bundle.Bundle, error) {
	files, err := fs.Sub(files, dir)
	if err != nil {
		return nil, err
	}
	return bundle.FromFS(files)
}

// check only warns: a catalog for tests may be meant to hold a broken bundle.
func (d *Draft) check(name string, b *bundle.Bundle) {
	if problems, ok := errors.AsType[bundle.Problems](b.Validate().Err()); ok {
		d.warnf("%s may not install: %s (`kreg bundle validate` lists every problem)", name, problems[0])
	}
}
