// Package podimages finds the images that Kubernetes manifests will pull.
package podimages

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/kube/kubeyaml"
)

// Found is an image name, as written, and the object that holds it.
type Found struct {
	Name     string
	Position string
	// Guessed is set for a name from an argument or a variable.
	Guessed bool
}

// Find returns each name once, in the order of the objects. It goes by shape
// rather than by kind, so it finds the pod templates of any workload, custom
// ones and a ClusterServiceVersion's included.
func Find(objects []kubeyaml.Object) []Found {
	f := finder{index: map[string]int{}}
	for _, object := range objects {
		// A schema describes containers, and runs none.
		if object.GetKind() != "CustomResourceDefinition" {
			f.position = object.Position()
			f.walk("", object.Object)
		}
	}
	return f.found
}

type finder struct {
	position string
	found    []Found
	index    map[string]int
}

// walk visits a value that is under key, directly or in a list.
func (f *finder) walk(key string, value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			f.walk(key, item)
		}
	case map[string]any:
		f.visit(key, value)
		for _, child := range slices.Sorted(maps.Keys(value)) {
			if child != "metadata" && child != "status" {
				f.walk(child, value[child])
			}
		}
	case string:
		if key == "args" || key == "command" {
			f.guess(value)
		}
	}
}

func (f *finder) visit(key string, fields map[string]any) {
	text := func(name string) string {
		value, _ := fields[name].(string)
		return value
	}
	switch key {
	case "containers", "initContainers", "ephemeralContainers", "relatedImages":
		f.add(text("image"), false)
	case "image": // an image volume
		f.add(text("reference"), false)
	case "env":
		f.guess(text("value"))
	default:
		// Custom resources, such as OLM's CatalogSource, name images as they like.
		f.guess(text("image"))
	}
}

// fullName has a host, a path, and a tag or a digest. Less would match file
// paths, Go packages and addresses.
var fullName = regexp.MustCompile(`^[\w.-]+(:\d+)?(/[a-z0-9._-]+)+(:\w[\w.-]*|(:\w[\w.-]*)?@sha\d+:[0-9a-f]+)$`)

// labelLike matches the taints and labels that have the shape of a full name.
var labelLike = regexp.MustCompile(`^[^/]*\bkubernetes\.io/|:(NoSchedule|PreferNoSchedule|NoExecute)$`)

// guess finds full names among the words of text, such as --opmImage=NAME.
func (f *finder) guess(text string) {
	isSeparator := func(r rune) bool { return strings.ContainsRune(" \t\r\n=,;\"'[]{}", r) }
	for word := range strings.FieldsFuncSeq(text, isSeparator) {
		if isFullName(word) {
			f.add(word, true)
		}
	}
}

func isFullName(word string) bool {
	if !fullName.MatchString(word) || !imageref.HasHost(word) || labelLike.MatchString(word) {
		return false
	}
	_, err := imageref.Home{}.Parse(word)
	return err == nil
}

func (f *finder) add(name string, guessed bool) {
	name = strings.TrimSpace(name)
	if name == "" {
		return
	}
	if i, seen := f.index[name]; seen {
		f.found[i].Guessed = f.found[i].Guessed && guessed
		return
	}
	f.index[name] = len(f.found)
	f.found = append(f.found, Found{Name: name, Position: f.position, Guessed: guessed})
}
