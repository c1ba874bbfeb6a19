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
	if isText {
		return fileNeeds(path)
	}
	files := os.DirFS(path)
	dirs := bundleDirs(files)
	if len(dirs) == 0 {
		content, _ := catalog.Load(files)
		return imagesOf(content)
	}
	content := &catalog.Catalog{}
	for _, dir := range dirs {
		if b, err := loadBundle(files, dir); err == nil {
			_, _ = content.Add(catalog.Source{Bundle: b})
		}
	}
	return imagesOf(content)
}

// fileNeeds is Needs for a catalog's file or a template.
func fileNeeds(path string) []string {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	dir := filepath.Dir(path)
	var names []string
	content, _ := catalog.Read(file, path, func(images []string) ([]catalog.Source, error) {
		for _, image := range images {
			if _, nested := catalogFile(dir, image); !nested {
				names = append(names, Needs(dir, image)...)
			}
		}
		return nil, errors.ErrUnsupported
	})
	return append(names, imagesOf(content)...)
}

// imagesOf lists the bundles and related images of a catalog, which may be nil.
func imagesOf(content *catalog.Catalog) []string {
	if content == nil {
		return nil
	}
	var names []string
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
