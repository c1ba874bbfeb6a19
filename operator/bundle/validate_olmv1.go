package bundle

import (
	"slices"
	"strings"

	"github.com/kreg-dev/kreg/operator/internal/property"
)

// ValidateForOLMv1 is [Bundle.Validate] with what only OLM v1 refuses: an error
// where every release does, and a warning where that depends on the release or a feature gate.
func (b *Bundle) ValidateForOLMv1() Problems {
	problems := b.Validate()
	if b.CSV == nil {
		return problems
	}
	csv := problems.at(document(b.saved.csv), manifestsDir)
	b.checkV1Dependencies(csv)
	b.checkV1InstallModes(csv.field("spec.installModes"))
	b.checkV1Servers(csv.field("spec"))
	b.checkV1Kinds(&problems)
	return problems.sorted()
}

// checkV1Dependencies finds all that becomes a requirement in a catalog.
func (b *Bundle) checkV1Dependencies(csv place) {
	refuse := func(at place, need string) {
		at.errorf("OLM v1 refuses a bundle that depends on %s, even where that is installed; "+
			"drop the dependency, and have users install it first", need)
	}
	dependedOn := []string{property.TypePackage, property.TypeGVK, property.TypeConstraint}
	dependencies := csv.problems.at(b.saved.dependencies, dependenciesFile).field("dependencies")
	for i, dependency := range b.Dependencies {
		if slices.Contains(dependedOn, dependency.Type) {
			refuse(dependencies.index(i), describeRequirement(dependency))
		}
	}

	required := []string{property.TypePackageRequired, property.TypeGVKRequired, property.TypeConstraint}
	properties := csv.problems.at(b.saved.properties, propertiesFile).field("properties")
	for i, p := range b.Properties {
		if slices.Contains(required, p.Type) {
			refuse(properties.index(i), describeRequirement(p))
		}
	}
	// Validate reports an annotation that cannot be read.
	inCSV, _ := b.csvProperties()
	for _, p := range inCSV {
		if slices.Contains(required, p.Type) {
			refuse(csv.field("metadata.annotations").key(propertiesAnnotation), describeRequirement(p))
		}
	}

	for i, crd := range b.CSV.Spec.CustomResourceDefinitions.Required {
		_, group, _ := strings.Cut(crd.Name, ".")
		refuse(csv.field("spec.customresourcedefinitions.required").index(i), describeAPI(group, crd.Version, crd.Kind))
	}
	for i, api := range b.CSV.Spec.APIServiceDefinitions.Required {
		refuse(csv.field("spec.apiservicedefinitions.required").index(i), describeAPI(api.Group, api.Version, api.Kind))
	}
}

func (b *Bundle) checkV1InstallModes(at place) {
	switch {
	case b.supports(allNamespaces):
	case b.supports(ownNamespace), b.supports(singleNamespace):
		at.warnf("without AllNamespaces, OLM v1 needs its feature gate SingleOwnNamespaceInstallSupport, " +
			"which is off in every release but 1.8; support AllNamespaces too")
	case b.supports(multiNamespace):
		at.errorf("OLM v1 does not support MultiNamespace; support AllNamespaces too")
	}
}

func (b *Bundle) checkV1Servers(spec place) {
	for i := range b.CSV.Spec.APIServiceDefinitions.Owned {
		spec.field("apiservicedefinitions.owned").index(i).errorf("OLM v1 installs no APIService; serve the API by a CRD")
	}
	if len(b.CSV.Spec.WebhookDefinitions) > 0 {
		spec.field("webhookdefinitions").warnf("OLM v1 installs webhooks from release 1.6, " +
			"or from 1.3 with its feature gate WebhookProviderCertManager")
	}
}

// checkV1Kinds warns of the kinds that releases learned one by one.
func (b *Bundle) checkV1Kinds(problems *Problems) {
	lastRefusing := map[string]string{"NetworkPolicy": "1.2", "PodMonitor": "1.5", "ConsolePlugin": "1.11"}
	for _, object := range b.Objects {
		if release, late := lastRefusing[object.GetKind()]; late {
			at := problems.at(document(b.saved.objects[object]), manifestsDir).field("kind")
			at.warnf("OLM v1 refuses a %s up to release %s", object.GetKind(), release)
		}
	}
}
