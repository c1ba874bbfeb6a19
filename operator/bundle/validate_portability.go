package bundle

import (
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/blang/semver/v4"

	"github.com/kreg-dev/kreg/internal/kube/kubeyaml"
)

// checkPortability warns of what kreg copes with and OLM's own tools may not.
func (b *Bundle) checkPortability(csv place) {
	if b.CSV.Spec.Version.Equals(semver.Version{}) {
		csv.field("spec.version").warnf("is missing or 0.0.0; a catalog orders bundles by it")
	}
	if b.saved.csv.Unstructured != nil {
		for _, err := range csv.doc.UnknownFields(b.CSV) {
			if e, ok := errors.AsType[*kubeyaml.Error](err); ok && installs(e.Field) {
				csv.field(e.Field).warnf("unknown field, which has no effect; check its spelling and indentation")
			}
		}
	}
	if len(b.Channels) > 0 && b.DefaultChannel != "" && !slices.Contains(b.Channels, b.DefaultChannel) {
		csv.problems.at(b.saved.annotations, annotationsFile).field("annotations").key(defaultChannelAnnotation).
			warnf("%q is not among this bundle's channels, so another bundle must be in it", b.DefaultChannel)
	}

	count := map[string]int{b.saved.csv.File: 1}
	for _, read := range b.saved.crds {
		count[read.File]++
	}
	for _, read := range b.saved.objects {
		count[read.File]++
		if removedVersion(read.Unstructured) {
			csv.problems.at(read.Document(), "").field("apiVersion").warnf("clusters no longer serve %s; use v1", read.GetAPIVersion())
		}
	}
	for name, objects := range count {
		at := csv.problems.at(kubeyaml.Document{}, name)
		if objects > 1 {
			at.warnf("holds %d objects, and opm reads only the first; `kreg bundle build` splits them", objects)
		} else if name != "" && path.Dir(name) != manifestsDir {
			at.warnf("OLM reads no subdirectory of manifests/; `kreg bundle build` flattens them")
		}
	}
}

// installs reports whether a field of a CSV bears on what is installed.
func installs(field string) bool {
	return strings.HasPrefix(field, "spec.install") || strings.HasPrefix(field, "spec.webhookdefinitions") ||
		strings.HasPrefix(field, "spec.") && strings.Count(field, ".") == 1
}
