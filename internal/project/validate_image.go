package project

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/distribution/reference"
	"github.com/google/shlex"

	"github.com/kreg-dev/kreg/internal/base/yamlfile"
)

func validateImages(file *yamlfile.File, images []Image) {
	seen := map[string]int{}
	for i := range images {
		image := &images[i]
		path := fmt.Sprintf("images[%d]", i)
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
	if image.Kind() == "" {
		file.Problemf(path, "has no source; add dockerfile, binary, files, from, git, bundle or catalog")
		return
	}
	validateKeys(file, path, image)
	if image.Base != "" {
		validateName(file, path+".base", image.Base)
	}
	if image.From != "" {
		validateName(file, path+".from", image.From)
	}
	if image.Platform != "" && !isPlatform(image.Platform) {
		file.Problemf(path+".platform", "%q is not a platform; write one like linux/arm64", image.Platform)
	}
	validateFiles(file, path+".files", image.Files)
	image.warnOfSpaces(file, path+".entrypoint", image.Entrypoint)
	image.warnOfSpaces(file, path+".cmd", image.Cmd)
	if image.Git != nil {
		validateGit(file, path+".git", image.Git)
	}
	if image.Catalog != nil && len(image.Catalog.Sources) == 0 {
		file.Problemf(path+".catalog", "has no sources; list its bundles or catalogs")
	}
}

// warnOfSpaces warns of a command line that was written as a string. A Dockerfile
// would give it to a shell, which the image need not have.
func (i *Image) warnOfSpaces(file *yamlfile.File, path string, command []string) {
	if !file.WasScalar(path) || !strings.ContainsAny(command[0], " \t") {
		return
	}
	words, err := shlex.Split(command[0])
	if err != nil {
		words = strings.Fields(command[0])
	}
	for n, word := range words {
		words[n] = strconv.Quote(word)
	}
	message := fmt.Sprintf("%q is one argument, spaces included; for several, write [%s]",
		command[0], strings.Join(words, ", "))
	i.Warnings = append(i.Warnings, file.At(path, message).Error())
}

// validateKeys reports the keys that belong to another kind of source.
func validateKeys(file *yamlfile.File, path string, image *Image) {
	kind := image.Kind()
	allowed := append(kind.keys(), "name", "goModules", "dependsOn")
	fields := yamlfile.Keys(reflect.TypeFor[Image]())
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		value := reflect.ValueOf(*image).FieldByIndex(fields[key].Index)
		if !value.IsZero() && !slices.Contains(allowed, key) {
			takes := strings.Join(kind.keys(), ", ")
			file.Problemf(path+"."+key, "does not apply to a %s source, which takes %s; remove it", kind, takes)
		}
	}
}

// isPlatform reports whether text is one OS/ARCH or OS/ARCH/VARIANT.
func isPlatform(text string) bool {
	parts := strings.Split(text, "/")
	if len(parts) < 2 || len(parts) > 3 {
		return false
	}
	return !slices.Contains(parts, "") && !strings.Contains(text, ",")
}

func validateFiles(file *yamlfile.File, path string, files map[string]string) {
	const advice = "write the absolute path in the image, then the path on disk, as in /etc/app: config"
	for target, source := range files {
		if !strings.HasPrefix(target, "/") || source == "" {
			file.Problemf(path+"."+target, advice)
		}
	}
}

func validateGit(file *yamlfile.File, path string, git *Git) {
	if git.URL == "" || git.Ref == "" {
		file.Problemf(path, "needs url, the git repository, and ref, a branch or an image tag")
	}
	if git.Depth < 0 {
		file.Problemf(path+".depth", "is negative; give the number of commits to try")
	}
}
