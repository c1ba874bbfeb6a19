// Package podimages finds the images that Kubernetes manifests will pull, those
// that an operator is told to run included.
package podimages

import (
	"maps"
	"slices"
	"strings"

	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/kube/kubeyaml"
)

// Certainty says how sure it is that a name will be pulled.
type Certainty int

// From the least sure to the surest.
const (
	// Doubtful text looks like an image, but is not to be fetched as it stands.
	Doubtful Certainty = iota
	// Placeholder is a container's image that something else will replace.
	Placeholder
	// Guessed is a whole name in a place that only its operator understands.
	Guessed
	// Certain is a name in a field that Kubernetes or OLM defines.
	Certain
)

// Found is an image name, as written, and the object that holds it.
type Found struct {
	Name      string
	Position  string
	Certainty Certainty
	// Doubt says why a name is Doubtful, as in "it has no tag".
	Doubt string
}

// maxEmbedding is how many levels of YAML inside strings are parsed. Deeper ones are read as text.
const maxEmbedding = 3

// Find returns each name once, in the order of the objects. It goes by shape
// rather than by kind, so it finds the pod templates of any workload, custom
// ones and a ClusterServiceVersion's included.
func Find(objects []kubeyaml.Object) []Found {
	all := &findings{index: map[string]int{}}
	for _, object := range objects {
		f := finder{findings: all, position: object.Position()}
		f.object(object.Object)
	}
	return all.withoutEchoes()
}

// findings keeps, for each name, the surest place where it was found.
type findings struct {
	found []Found
	index map[string]int
}

func (all *findings) record(found Found) {
	i, seen := all.index[found.Name]
	if !seen {
		all.index[found.Name] = len(all.found)
		all.found = append(all.found, found)
		return
	}
	if found.Certainty > all.found[i].Certainty {
		all.found[i] = found
	}
}

// withoutEchoes leaves out a doubtful name with no tag if its repository is taken with one.
func (all *findings) withoutEchoes() []Found {
	taken := map[string]bool{}
	for _, found := range all.found {
		if found.Certainty >= Guessed {
			taken[imageref.WithoutTag(found.Name)] = true
		}
	}
	return slices.DeleteFunc(all.found, func(found Found) bool { return found.Certainty == Doubtful && taken[found.Name] })
}

// finder searches one part of an object. It is passed by value, so that what is
// set for a part holds for all below it.
type finder struct {
	findings *findings
	position string
	// embedding counts the strings that this part was parsed out of.
	embedding int
	// doubt, if set, makes every name Doubtful.
	doubt string
	// secret keeps text that is not labelled as an image from being sent or shown.
	secret bool
}

func (f finder) object(fields map[string]any) {
	switch fields["kind"] {
	case "CustomResourceDefinition":
		f.doubt = "it is only a default in a CRD's schema"
		f.defaults("", fields)
		return
	case "Secret":
		f.secret = true
	}
	f.mapping("", fields)
}

// defaults searches the default values of a schema, and none of its prose.
func (f finder) defaults(key string, schema any) {
	switch schema := schema.(type) {
	case []any:
		for _, item := range schema {
			f.defaults(key, item)
		}
	case map[string]any:
		f.walk(key, schema["default"])
		for _, child := range slices.Sorted(maps.Keys(schema)) {
			f.defaults(child, schema[child])
		}
	}
}

// walk visits a value that is under key, directly or in a list.
func (f finder) walk(key string, value any) {
	switch value := value.(type) {
	case []any:
		f.list(key, value)
	case map[string]any:
		if value["apiVersion"] != nil && value["kind"] != nil {
			f.object(value)
			return
		}
		f.mapping(key, value)
	case string:
		f.value(key, value)
	}
}

func (f finder) list(key string, items []any) {
	variables := map[string]any{}
	flag := ""
	for _, item := range items {
		if name, value, ok := variable(item); ok && variables[name] == nil {
			variables[name] = value
			continue
		}
		word, _ := item.(string)
		if flag != "" && !strings.HasPrefix(word, "-") {
			f.walk(flag, item)
		} else {
			f.walk(key, item)
		}
		flag = ""
		if strings.HasPrefix(word, "-") && !strings.ContainsAny(word, "= ") {
			flag = word
		}
	}
	// Variables split names as fields do: DB_IMAGE and DB_IMAGE_TAG.
	f.mapping("", variables)
}

// variable reads an item of env, or of a list of parameters.
func variable(item any) (name, value string, ok bool) {
	fields, _ := item.(map[string]any)
	name, hasName := fields["name"].(string)
	value, hasValue := fields["value"].(string)
	return name, value, hasName && hasValue && len(fields) == 2
}

func (f finder) mapping(key string, fields map[string]any) {
	used := f.definedField(key, fields)
	// What is under global is shared by several names, and is none itself.
	if len(used) == 0 && key != "global" {
		used = f.splitNames(key, fields)
	}
	for _, child := range slices.Sorted(maps.Keys(fields)) {
		if !slices.Contains(used, child) {
			f.field(key, child, fields[child])
		}
	}
}

// definedField takes the image that Kubernetes or OLM defines for a mapping under key,
// and returns the fields that it has used.
func (f finder) definedField(key string, fields map[string]any) (used []string) {
	var field string
	switch key {
	case "containers", "initContainers", "ephemeralContainers", "relatedImages":
		field = "image"
	case "image": // an image volume
		field = "reference"
	default:
		return nil
	}
	name, ok := fields[field].(string)
	if !ok {
		return nil
	}
	f.containerImage(strings.TrimSpace(name))
	return []string{field}
}

func (f finder) containerImage(name string) {
	switch {
	case name == "":
	case isPlaceholder(name):
		f.add(name, Placeholder)
	case f.embedding > 0 && !isName(name):
		f.mention(name, doubtTemplate)
	case f.embedding > 0, name == scaffoldImage:
		f.add(name, Guessed)
	default:
		f.add(name, Certain)
	}
}

func (f finder) field(parent, key string, value any) {
	switch {
	case key == "status", key == "description", key == "managedFields":
		return
	case key == "kubectl.kubernetes.io/last-applied-configuration":
		return
	case key == "alm-examples", key == "operatorframework.io/initialization-resource":
		f.doubt = "it is only in an example"
	case parent == "annotations" && key == "containerImage":
		f.doubt = "it is only in the containerImage annotation"
	}
	if f.embedding > 0 {
		f.text("", key) // A script can pass for YAML, with its commands as keys.
	}
	// In "images: {db: postgres:16}" the parent is what labels the value.
	if _, isText := value.(string); isText && strings.HasSuffix(normalize(parent), "images") && key != "name" {
		key = parent + "." + key
	}
	f.walk(key, value)
}

// value searches a string: one name, a YAML or JSON document, or any other text.
func (f finder) value(key, text string) {
	text = strings.TrimSpace(text)
	isOneLine := !strings.Contains(text, "\n")
	switch {
	case f.embedded(key, text):
	case isOneLine && isImageKey(key) && hasVariable(text):
		f.mention(text, doubtTemplate)
	case isOneLine && isImageKey(key) && isUntagged(text):
		f.mention(text, doubtNoTag)
	default:
		f.text(key, text)
	}
}

// embedded searches text if it is YAML or JSON, and reports whether it was.
func (f finder) embedded(key, text string) bool {
	mayBeDocument := strings.Contains(text, ": ") || strings.Contains(text, "\n") || strings.Contains(text, `":`)
	if !mayBeDocument || f.embedding == maxEmbedding {
		return false
	}
	documents, err := kubeyaml.Documents([]byte(text), "")
	if err != nil || slices.ContainsFunc(documents, isScalar) {
		return false
	}
	f.embedding++
	for _, document := range documents {
		f.walk(key, document.Value)
	}
	return true
}

func isScalar(document kubeyaml.Document) bool {
	switch document.Value.(type) {
	case []any, map[string]any:
		return false
	}
	return true
}

func (f finder) add(name string, certainty Certainty) {
	if f.doubt != "" {
		f.mention(name, f.doubt)
		return
	}
	f.findings.record(Found{Name: name, Position: f.position, Certainty: certainty})
}

func (f finder) mention(name, doubt string) {
	f.findings.record(Found{Name: name, Position: f.position, Certainty: Doubtful, Doubt: doubt})
}
