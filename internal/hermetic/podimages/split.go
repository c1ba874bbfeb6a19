package podimages

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kreg-dev/kreg/internal/image/imageref"
)

// splitNames finds the names that a mapping under key spreads over several fields,
// and returns the fields that it has used. The fields of one name share a prefix:
//
//	{registry: quay.io, repository: org/app, tag: v1}
//	{repository: quay.io/org, image: app, version: v1}
//	{DB_IMAGE: quay.io/org/db, DB_IMAGE_TAG: v1}
func (f finder) splitNames(key string, fields map[string]any) (used []string) {
	scalars := scalarsOf(fields)
	words := slices.Sorted(maps.Keys(scalars))
	// From the end of a name to its start, so that each takes the fields that qualify it.
	for _, last := range []string{"image", "name", "repository", "repo"} {
		for _, word := range words {
			prefix, ok := strings.CutSuffix(word, last)
			if !ok || slices.Contains(used, scalars[word].key) {
				continue
			}
			name := splitName{
				scalars:  scalars,
				prefix:   strings.TrimSuffix(prefix, "image"),
				labelled: strings.Contains(normalize(key)+word, "image"),
			}
			if f.join(&name, last, scalars[word]) {
				used = append(used, name.used...)
			}
		}
	}
	return used
}

// join adds the name whose path ends in the field end, and reports whether there is one.
func (f finder) join(name *splitName, last string, end scalar) bool {
	path := end.text
	if !isName(path) || isPlaceholder(path) {
		return false
	}
	// Most names are not an image's, nor is one that stands beside an image.
	_, hasImage := name.scalars[name.prefix+"image"]
	if last == "name" && (!name.labelled || hasImage) {
		return false
	}
	name.used = []string{end.key}
	if last == "image" || last == "name" {
		path = qualify(name.take("repository", "repo"), path)
	}
	registry := name.take("registry", "hub")
	path = qualify(registry, path)

	isGit := strings.HasPrefix(path, "github.com/") || strings.HasPrefix(path, "gitlab.com/")
	hasRegistry := registry != "" || (imageref.HasHost(path) && !isGit)
	if !name.labelled && (!hasRegistry || f.secret) {
		return false
	}
	whole := name.withVersion(path)
	switch {
	case !isTagged(whole) && (last == "name" || !name.labelled || !strings.Contains(path, "/")):
		return false
	case whole == path && !isTagged(whole):
		f.mention(whole, doubtNoTag)
	case !isTagged(whole):
		f.mention(whole, doubtTemplate)
	case whole != path && last == "image" && !strings.Contains(path, "/"):
		// Operators that write names so take the registry from a setting elsewhere.
		f.mention(whole, doubtNoRegistry)
	default:
		f.add(whole, Guessed)
	}
	return true
}

// qualify puts start before a path that has no host yet.
func qualify(start, path string) string {
	start = strings.TrimSuffix(start, "/")
	if start == "" || imageref.HasHost(path) || !isName(start+"/"+path) {
		return path
	}
	return start + "/" + path
}

// scalar is a field that holds text or a number.
type scalar struct{ key, text string }

// scalarsOf returns the fields that are scalars and not empty, by their normalized keys.
func scalarsOf(fields map[string]any) map[string]scalar {
	scalars := map[string]scalar{}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		switch value := fields[key].(type) {
		case string, int64, float64:
			if text := strings.TrimSpace(fmt.Sprint(value)); text != "" {
				scalars[normalize(key)] = scalar{key: key, text: text}
			}
		}
	}
	return scalars
}

// splitName collects the fields of one name.
type splitName struct {
	scalars map[string]scalar
	prefix  string
	// labelled is set if a key says that this is an image.
	labelled bool
	used     []string
}

// take returns the first of the parts that the name has a field for, or "".
func (n *splitName) take(parts ...string) string {
	for _, part := range parts {
		for _, word := range []string{n.prefix + "image" + part, n.prefix + part} {
			if field, ok := n.scalars[word]; ok {
				n.used = append(n.used, field.key)
				return field.text
			}
		}
	}
	return ""
}

// withVersion adds the name's tag and digest, unless path has its own.
func (n *splitName) withVersion(path string) string {
	if isTagged(path) {
		return path
	}
	tag := n.take("tag", "version")
	if strings.HasPrefix(tag, "sha256:") {
		return path + "@" + tag
	}
	if tag != "" {
		path += ":" + tag
	}
	if digest := n.take("digest", "sha"); digest != "" {
		path += "@sha256:" + strings.TrimPrefix(digest, "sha256:")
	}
	return path
}
