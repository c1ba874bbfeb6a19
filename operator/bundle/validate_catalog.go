package bundle

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/blang/semver/v4"
	"github.com/distribution/reference"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kreg-dev/kreg/operator/internal/property"
)

// checkForCatalog reports what opm, or a catalog that the bundle is added to, refuses in the CSV.
func (b *Bundle) checkForCatalog(csv place) {
	spec := csv.field("spec")
	if len(b.CSV.Name) > content.LabelValueMaxLength {
		csv.field("metadata.name").errorf("is longer than %d characters, so OLM cannot put it in a label",
			content.LabelValueMaxLength)
	}
	b.checkEdges(csv)
	b.checkRelease(csv)
	b.checkAnnotationCase(csv.field("metadata.annotations"))
	b.checkExamples(csv.field("metadata.annotations").key("alm-examples"))

	declared, _ := b.csvProperties() // checkCSV reports an annotation that cannot be read.
	for _, p := range declared {
		checkProperty(csv.field("metadata.annotations").key(propertiesAnnotation), p)
	}
	if version := strings.TrimSpace(b.CSV.Spec.MinKubeVersion); version != "" {
		if _, err := semver.Parse(version); err != nil {
			spec.field("minKubeVersion").errorf("%q is not semver; write it as 1.30.0", version)
		}
	}
	for i, crd := range b.CSV.Spec.CustomResourceDefinitions.Required {
		if !strings.Contains(crd.Name, ".") {
			at := spec.field("customresourcedefinitions.required").index(i).field("name")
			at.errorf("%q has no group; name it PLURAL.GROUP", crd.Name)
		}
	}
	for i, related := range b.CSV.Spec.RelatedImages {
		if _, err := reference.ParseNormalizedNamed(related.Image); err != nil && related.Image != "" {
			spec.field("relatedImages").index(i).field("image").errorf("%q is not an image name: %v", related.Image, err)
		}
	}
}

// checkEdges checks what the bundle says that it upgrades.
func (b *Bundle) checkEdges(csv place) {
	checkEdge := func(at place, name string) {
		if name == b.CSV.Name {
			at.errorf("names this bundle itself, which leaves its channel with no head")
			return
		}
		at.checkValue(name, validation.IsDNS1123Subdomain)
	}
	if replaces := b.CSV.Spec.Replaces; replaces != "" {
		checkEdge(csv.field("spec.replaces"), replaces)
	}
	for i, name := range b.CSV.Spec.Skips {
		checkEdge(csv.field("spec.skips").index(i), name)
	}
	skipRange := b.CSV.Annotations[v1alpha1.SkipRangeAnnotationKey]
	if _, err := semver.ParseRange(skipRange); err != nil && skipRange != "" {
		at := csv.field("metadata.annotations").key(v1alpha1.SkipRangeAnnotationKey)
		at.errorf(`%q is not a range such as ">=1.0.0 <1.2.0": %v`, skipRange, err)
	}
}

func (b *Bundle) checkRelease(csv place) {
	version, release := b.CSV.Spec.Version, b.CSV.Spec.Release.String()
	if release == "" {
		return
	}
	at := csv.field("spec.release")
	want := b.Package + "-v" + version.String() + "-" + release
	switch {
	case len(release) > property.MaxRelease:
		at.errorf("is longer than %d characters", property.MaxRelease)
	case len(version.Build) > 0:
		at.errorf("cannot go with build metadata in spec.version; keep one")
	case b.CSV.Annotations["olm.substitutesFor"] != "":
		at.errorf("cannot go with the annotation olm.substitutesFor; keep one")
	case b.CSV.Name != want:
		csv.field("metadata.name").errorf("a bundle with a release must be named %q", want)
	}
}

func (b *Bundle) checkAnnotationCase(annotations place) {
	known := []string{
		v1alpha1.SkipRangeAnnotationKey,
		"olm.operatorGroup", "olm.operatorNamespace", "olm.targetNamespaces", "olm.providedAPIs",
	}
	for _, key := range slices.Sorted(maps.Keys(b.CSV.Annotations)) {
		for _, want := range known {
			if key != want && strings.EqualFold(key, want) {
				annotations.key(key).errorf("OLM reads only the spelling %s", want)
			}
		}
	}
}

func (b *Bundle) checkExamples(at place) {
	text := b.CSV.Annotations["alm-examples"]
	if strings.TrimSpace(text) == "" {
		return
	}
	var examples []metav1.TypeMeta
	if err := json.Unmarshal([]byte(text), &examples); err != nil {
		at.errorf("want a JSON list of objects: %v", property.PlainJSONError(err))
		return
	}
	for _, example := range examples {
		if !b.provides(example) {
			at.errorf("has an example of %s %s, which the CSV does not own; opm refuses that", example.APIVersion, example.Kind)
		}
	}
}

func (b *Bundle) provides(api metav1.TypeMeta) bool {
	isCRD := func(crd v1alpha1.CRDDescription) bool {
		_, group, _ := strings.Cut(crd.Name, ".")
		return api == metav1.TypeMeta{APIVersion: group + "/" + crd.Version, Kind: crd.Kind}
	}
	isService := func(service v1alpha1.APIServiceDescription) bool {
		return api == metav1.TypeMeta{APIVersion: service.Group + "/" + service.Version, Kind: service.Kind}
	}
	spec := b.CSV.Spec
	return slices.ContainsFunc(spec.CustomResourceDefinitions.Owned, isCRD) ||
		slices.ContainsFunc(spec.APIServiceDefinitions.Owned, isService)
}
