package api

import (
	"strings"
)

// BuiltAnnotation marks the manifest of an image that kreg build made. It holds
// the hash of the inputs.
const BuiltAnnotation = "dev.kreg.build.hash"

// ReferencesAnnotation, on a manifest, lists the images that it is useless
// without, as comma-separated NAME@DIGEST. Prune keeps them, and export takes
// them along.
const ReferencesAnnotation = "dev.kreg.references"

// References returns the images that a manifest's annotations list.
func References(annotations map[string]string) []string {
	return strings.FieldsFunc(annotations[ReferencesAnnotation], func(r rune) bool { return r == ',' || r == ' ' })
}
