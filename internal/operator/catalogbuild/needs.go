package catalogbuild

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/kreg-dev/kreg/operator/catalog"
)

// Needs lists the names of the images that a source refers to: itself, a
// template's bundles, and the images that bundles run. It reads files only, and
// leaves their faults for a build to report.
func Needs(dir, name string) []string {
	path, isText := catalogFile(dir, name)
	if _, err := os.Stat(path); err != nil {
		return []string{name}
	}
	var names []string
	content := &catalog.Catalog{}
	files := os.DirFS(path)
	if isText {
		r, err := os.Open(path)
		if err != nil {
			return nil
		}
		defer r.Close()
		content, _ = catalog.Read(r, name, func(images []string) ([]catalog.Source, error) {
			for _, image := range images {
				if _, nested := catalogFile(filepath.Dir(path), image); !nested {
					names = append(names, Needs(filepath.Dir(path), image)...)
				}
			}
			return nil, errors.ErrUnsupported
		})
	} else if dirs := bundleDirs(files); len(dirs) == 0 {
		content, _ = catalog.Load(files)
	} else {
		for _, dir := range dirs {
			if b, err := loadBundle(files, dir); err == nil {
				_, _ = content.Add(catalog.Source{Bundle: b})
			}
		}
	}
	if content == nil {
		return names
	}
	for _, b := range content.Bundles {
		if b.Image != "" {
			names = append(names, b.Image)
		}
		for _, related := range b.RelatedImages {
			names = append(names, related.Image)
		}
	}
	return names
}
