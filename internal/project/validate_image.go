package project

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/distribution/reference"

	"github.com/kreg-dev/kreg/internal/base/yamlfile"
)

func validateImages(file *yamlfile.File, images []Image) {
	seen := map[string]int{}
	for i := range images {
		image, path := &images[i], fmt.Sprintf("images[%d]", i)
		if image.Err != nil {
			continue
		}
		validateSource(file, path, image)
		if image.Name == "" {
			file.Problemf(path+".name", "is missing; add the name that pods use, such as quay.io/org/app:dev")
			continue
		}
		ref := validateName(file, path+".name", image.Name)
		if ref == nil {
			continue
		}
		if _, ok := ref.(reference.Digested); ok {
			file.Problemf(path+".name", "has a digest, which only the build can give it; use a tag")
		}
		key := reference.TagNameOnly(ref).String()
		if image.Git != nil && reference.IsNameOnly(ref) {
			key = ref.Name() + " " + image.Git.Ref
		}
		if first, ok := seen[key]; ok {
			file.Problemf(path+".name", "%s is also the name of images[%d]; give each image its own", image.Name, first)
		}
		seen[key] = i
	}
}

func validateSource(file *yamlfile.File, path string, image *Image) {
	kind := image.Kind()
	if kind == "" {
		file.Problemf(path, "has no source; add dockerfile, binary, files, from, git, bundle or catalog")
		return
	}
	allowed := append(kind.keys(), "name", "goModules", "dependsOn")
	fields := yamlfile.Keys(reflect.TypeFor[Image]())
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		if !slices.Contains(allowed, key) && !reflect.ValueOf(*image).FieldByIndex(fields[key].Index).IsZero() {
			file.Problemf(path+"."+key, "does not apply to a %s source, which takes %s; remove it", kind, strings.Join(kind.keys(), ", "))
		}
	}
	if image.Base != "" {
		validateName(file, path+".base", image.Base)
	}
	if image.From != "" {
		validateName(file, path+".from", image.From)
	}
	if parts := strings.Split(image.Platform, "/"); image.Platform != "" && (len(parts) < 2 || len(parts) > 3 || slices.Contains(parts, "") || strings.Contains(image.Platform, ",")) {
		file.Problemf(path+".platform", "%q is not a platform; write one like linux/arm64", image.Platform)
	}
	for target, source := range image.Files {
		if !strings.HasPrefix(target, "/") || source == "" {
			file.Problemf(path+".files."+target, "write the absolute path in the image, then the path on disk, as in /etc/app: config")
		}
	}
	if git := image.Git; git != nil {
		if git.URL == "" || git.Ref == "" {
			file.Problemf(path+".git", "needs url, the git repository, and ref, a branch or an image tag")
		}
		if git.Depth < 0 {
			file.Problemf(path+".git.depth", "is negative; give the number of commits to try")
		}
	}
	if image.Catalog != nil && len(image.Catalog.Sources) == 0 {
		file.Problemf(path+".catalog", "has no sources; list its bundles or catalogs")
	}
}
