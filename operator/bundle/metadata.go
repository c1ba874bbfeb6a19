package bundle

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/kreg-dev/kreg/internal/kube/kubeyaml"
)

type annotationsDocument struct {
	Annotations map[string]string `json:"annotations"`
}

type listsDocument struct {
	Dependencies []Property `json:"dependencies,omitempty"`
	Properties   []Property `json:"properties,omitempty"`
}

// readMetadata knows the files of metadata/ by their content, as opm does.
func (l *loader) readMetadata() {
	before := len(l.problems)
	for _, f := range l.readFiles(metadataDir) {
		docs, err := kubeyaml.Documents(f.data, f.name)
		if err != nil && kubeyaml.HasExtension(f.name) {
			l.problems.add(Error, f.name, err)
		}
		known := false
		for _, doc := range docs {
			if l.readMetadataDocument(doc) {
				known = true
			}
		}
		if !known && !slices.Contains([]string{annotationsFile, dependenciesFile, propertiesFile}, f.name) {
			l.bundle.saved.others[f.name] = f.data
		}
	}
	if l.bundle.saved.annotations.File == "" && len(l.problems) == before {
		err := errors.New("missing or empty; it needs a mapping `annotations:` with the key " + packageAnnotation)
		l.problems.add(Error, annotationsFile, err)
	}
}

func (l *loader) readMetadataDocument(doc kubeyaml.Document) (known bool) {
	b := l.bundle
	fields, _ := doc.Value.(map[string]any)
	annotations, hasAnnotations := fields["annotations"].(map[string]any)
	if hasAnnotations {
		l.readAnnotations(doc, annotations)
	}
	if fields["dependencies"] == nil && fields["properties"] == nil {
		return hasAnnotations
	}
	var lists listsDocument
	err := doc.Decode(&lists)
	l.problems.add(Error, doc.File, err)
	if len(lists.Dependencies) > 0 {
		b.Dependencies = append(b.Dependencies, lists.Dependencies...)
		b.saved.dependencies = doc
	}
	if len(lists.Properties) > 0 {
		b.Properties = append(b.Properties, lists.Properties...)
		b.saved.properties = doc
	}
	return true
}

func (l *loader) readAnnotations(doc kubeyaml.Document, annotations map[string]any) {
	b := l.bundle
	if b.saved.annotations.File == "" || annotations[packageAnnotation] != nil {
		b.saved.annotations = doc
	}
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		at := l.problems.at(doc, "").field("annotations").key(key)
		switch value := annotations[key].(type) {
		case nil:
			b.setAnnotation(at, key, "")
		case string:
			b.setAnnotation(at, key, value)
		case map[string]any, []any:
			at.refusef("want a string; write several values with commas between them")
		default:
			// A channel named 4.10 is not the number 4.1.
			b.setAnnotation(at, key, doc.TextOf(at.path))
		}
	}
}

func (b *Bundle) setAnnotation(at place, key, value string) {
	switch key {
	case packageAnnotation:
		b.Package = value
	case channelsAnnotation:
		b.Channels = strings.FieldsFunc(value, func(r rune) bool { return r == ',' || r == ' ' })
	case defaultChannelAnnotation:
		b.DefaultChannel = value
	case mediaTypeAnnotation:
		if value != mediaType {
			at.refusef("%q bundles are not supported, only %s", value, mediaType)
		}
	case manifestsAnnotation, metadataAnnotation:
		// The directories always have their usual names.
	default:
		if b.Annotations == nil {
			b.Annotations = map[string]string{}
		}
		b.Annotations[key] = value
	}
}

// labels returns the entries of annotations.yaml, which label the image too.
func (b *Bundle) labels() map[string]string {
	labels := map[string]string{}
	maps.Copy(labels, b.Annotations)
	labels[mediaTypeAnnotation] = mediaType
	labels[manifestsAnnotation] = manifestsDir + "/"
	labels[metadataAnnotation] = metadataDir + "/"
	labels[packageAnnotation] = b.Package
	if len(b.Channels) > 0 {
		labels[channelsAnnotation] = strings.Join(b.Channels, ",")
	}
	if b.DefaultChannel != "" {
		labels[defaultChannelAnnotation] = b.DefaultChannel
	}
	return labels
}
