package bundle

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/blang/semver/v4"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kreg-dev/kreg/internal/kube/kubeyaml"
)

// Validate returns all that is wrong with the bundle, by file and line.
func (b *Bundle) Validate() Problems { return b.check(true) }

// check leaves out, unless thorough, what concerns only the bundle's author:
// the slow checks of schemas, and the matters that a conversion repairs.
func (b *Bundle) check(thorough bool) Problems {
	var problems Problems
	b.checkMetadata(&problems)
	if b.CSV == nil {
		problems.add(Error, manifestsDir, errors.New("the bundle has no ClusterServiceVersion"))
	} else {
		b.checkManifests(&problems, thorough)
	}
	return problems.sorted()
}

func (b *Bundle) checkManifests(problems *Problems, thorough bool) {
	csv := problems.at(document(b.saved.csv), manifestsDir)
	b.checkCSV(csv)
	b.checkDeployments(csv)
	b.checkWebhooks(csv)
	b.checkAPIServices(csv)
	b.checkPorts(csv)
	b.checkOwnedCRDs(csv)
	b.checkCRDs(problems, thorough)
	b.checkObjects(problems)
	if thorough {
		b.checkPortability(csv)
	}
}

// document returns what was read, or the zero document for an object made in code.
func document(read kubeyaml.Object) kubeyaml.Document {
	if read.Unstructured == nil {
		return kubeyaml.Document{}
	}
	return read.Document()
}

func (b *Bundle) checkMetadata(problems *Problems) {
	annotations := problems.at(b.saved.annotations, annotationsFile).field("annotations")
	annotations.key(packageAnnotation).checkName(b.Package, validation.IsValidLabelValue)

	for i, dependency := range b.Dependencies {
		at := problems.at(b.saved.dependencies, dependenciesFile).field("dependencies").index(i)
		var value requirement
		switch err := json.Unmarshal(dependency.Value, &value); {
		case err != nil:
			at.field("value").errorf("want a mapping of strings")
		case dependency.Type == "olm.package":
			if _, err := semver.ParseRange(value.Version); err != nil || value.PackageName == "" {
				at.field("value").errorf(`needs a packageName and a version range such as ">=1.2.0"`)
			}
		case dependency.Type == "olm.gvk":
			if value.Group == "" || value.Version == "" || value.Kind == "" {
				at.field("value").errorf("needs a group, a version and a kind")
			}
		case dependency.Type != "olm.constraint" && dependency.Type != "olm.label":
			at.field("type").errorf("%q is not one of olm.package, olm.gvk, olm.label and olm.constraint", dependency.Type)
		}
	}
	for i, property := range b.Properties {
		if property.Type == "" || !json.Valid(property.Value) {
			problems.at(b.saved.properties, propertiesFile).field("properties").index(i).refusef("needs a type and a value")
		}
	}
}

func (b *Bundle) checkCSV(csv place) {
	spec := csv.field("spec")
	csv.field("metadata.name").checkName(b.CSV.Name, validation.IsDNS1123Subdomain)
	annotations := csv.field("metadata.annotations")
	if err := apivalidation.ValidateAnnotationsSize(b.CSV.Annotations); err != nil {
		annotations.refusef("%v", err)
	}
	if _, err := b.csvProperties(); err != nil {
		annotations.key(propertiesAnnotation).refusef("want a JSON list of properties: %v", err)
	}
	if name := b.CSV.Spec.InstallStrategy.StrategyName; name != v1alpha1.InstallStrategyNameDeployment {
		spec.field("install.strategy").errorf("is %q, but OLM knows only %q", name, v1alpha1.InstallStrategyNameDeployment)
	}

	for i, mode := range b.CSV.Spec.InstallModes {
		if !slices.Contains(allModes(), mode.Type) {
			spec.field("installModes").index(i).field("type").errorf("%q is not one of %s", mode.Type, joinModes(allModes()))
		}
	}
	if len(b.supportedModes()) == 0 {
		spec.field("installModes").refusef("no install mode is supported; add one, such as {type: AllNamespaces, supported: true}")
	}

	checkPermissions(spec.field("install.spec.permissions"), b.strategy().Permissions)
	checkPermissions(spec.field("install.spec.clusterPermissions"), b.strategy().ClusterPermissions)
}

func checkPermissions(at place, permissions []v1alpha1.StrategyDeploymentPermissions) {
	for i, p := range permissions {
		if p.ServiceAccountName != "" {
			at.index(i).field("serviceAccountName").checkName(p.ServiceAccountName, validation.IsDNS1123Subdomain)
		}
		for j, rule := range p.Rules {
			if len(rule.Verbs) == 0 || len(rule.NonResourceURLs) == 0 && (len(rule.APIGroups) == 0 || len(rule.Resources) == 0) {
				at.index(i).field("rules").index(j).errorf(`a rule needs verbs, and either apiGroups ("" is the core group) with resources, or nonResourceURLs`)
			}
		}
	}
}

func (b *Bundle) checkObjects(problems *Problems) {
	seen := map[[2]string]*unstructured.Unstructured{}
	for _, object := range b.Objects {
		at := problems.at(document(b.saved.objects[object]), manifestsDir)
		kind, name := object.GetKind(), object.GetName()
		if _, allowed := lookUpKind(object.GroupVersionKind().GroupKind()); !allowed {
			advice := "remove it, or have the operator create it"
			if kind == "Deployment" || strings.HasSuffix(kind, "WebhookConfiguration") || kind == "APIService" {
				advice = "declare it in the ClusterServiceVersion"
			}
			at.field("kind").refusef("OLM allows no %s (%s) in a bundle; %s", kind, object.GetAPIVersion(), advice)
		}
		if name == "" {
			at.field("metadata.name").refusef("is required")
		} else if first := seen[[2]string{kind, name}]; first != nil {
			at.field("metadata.name").refusef("%s %s is also in %s; keep one", kind, name, fileOf(b.saved.objects[first]))
		}
		seen[[2]string{kind, name}] = object
		at.doc.Value = object.Object
		problems.add(Error, at.doc.File, at.doc.Decode(typeOfKind(kind)))
	}
}

func fileOf(read kubeyaml.Object) string {
	if read.File == "" {
		return "the bundle"
	}
	return read.File
}
