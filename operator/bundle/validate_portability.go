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
	if b.CSV.Spec.DisplayName == "" {
		csv.field("spec.displayName").warnf("is missing; `opm alpha bundle validate` wants one")
	}
	b.checkUnknownFields(csv)
	b.checkDefaultChannel(csv.problems)
	b.checkRemovedVersions(csv.problems)
	b.checkFileLayout(csv.problems)
}

func (b *Bundle) checkUnknownFields(csv place) {
	if b.saved.csv.Unstructured == nil {
		return
	}
	for _, err := range csv.doc.UnknownFields(b.CSV) {
		if fault, ok := errors.AsType[*kubeyaml.Error](err); ok && affectsInstall(fault.Field) {
			csv.field(fault.Field).warnf("unknown field, which has no effect; check its spelling and indentation")
		}
	}
}

func (b *Bundle) checkDefaultChannel(problems *Problems) {
	if len(b.Channels) == 0 || b.DefaultChannel == "" || slices.Contains(b.Channels, b.DefaultChannel) {
		return
	}
	at := problems.at(b.saved.annotations, annotationsFile).field("annotations").key(defaultChannelAnnotation)
	at.warnf("%q is not among this bundle's channels, so another bundle must be in it", b.DefaultChannel)
}

func (b *Bundle) checkRemovedVersions(problems *Problems) {
	for _, read := range b.saved.objects {
		if removedVersion(read.Unstructured) {
			at := problems.at(read.Document(), "").field("apiVersion")
			at.warnf("clusters no longer serve %s; use v1", read.GetAPIVersion())
		}
	}
}

func (b *Bundle) checkFileLayout(problems *Problems) {
	objectsByFile := map[string]int{b.saved.csv.File: 1}
	for _, read := range b.saved.crds {
		objectsByFile[read.File]++
	}
	for _, read := range b.saved.objects {
		objectsByFile[read.File]++
	}
	for name, objects := range objectsByFile {
		at := problems.at(kubeyaml.Document{}, name)
		switch {
		case objects > 1:
			at.warnf("holds %d objects, and opm reads only the first; `kreg bundle build` splits them", objects)
		case name != "" && path.Dir(name) != manifestsDir:
			at.warnf("OLM reads no subdirectory of manifests/; `kreg bundle build` flattens them")
		}
	}
}

// affectsInstall reports whether a field of a CSV bears on what is installed.
func affectsInstall(field string) bool {
	isChildOfSpec := strings.HasPrefix(field, "spec.") && strings.Count(field, ".") == 1
	return isChildOfSpec || strings.HasPrefix(field, "spec.install") || strings.HasPrefix(field, "spec.webhookdefinitions")
}
