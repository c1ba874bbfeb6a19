package bundle

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/blang/semver/v4"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	rbacv1 "k8s.io/api/rbac/v1"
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

	dependencies := problems.at(b.saved.dependencies, dependenciesFile).field("dependencies")
	for i, dependency := range b.Dependencies {
		checkDependency(dependencies.index(i), dependency)
	}
	properties := problems.at(b.saved.properties, propertiesFile).field("properties")
	for i, property := range b.Properties {
		if property.Type == "" || !json.Valid(property.Value) {
			properties.index(i).refusef("needs a type and a value")
		}
	}
}

func checkDependency(at place, dependency Property) {
	var value requirement
	if err := json.Unmarshal(dependency.Value, &value); err != nil {
		at.field("value").errorf("want a mapping of strings")
		return
	}
	switch dependency.Type {
	case "olm.package":
		if _, err := semver.ParseRange(value.Version); err != nil || value.PackageName == "" {
			at.field("value").errorf(`needs a packageName and a version range such as ">=1.2.0"`)
		}
	case "olm.gvk":
		if value.Group == "" || value.Version == "" || value.Kind == "" {
			at.field("value").errorf("needs a group, a version and a kind")
		}
	case "olm.constraint", "olm.label":
	default:
		at.field("type").errorf("%q is not one of olm.package, olm.gvk, olm.label and olm.constraint", dependency.Type)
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

	b.checkInstallModes(spec.field("installModes"))
	checkPermissions(spec.field("install.spec.permissions"), b.strategy().Permissions)
	checkPermissions(spec.field("install.spec.clusterPermissions"), b.strategy().ClusterPermissions)
}

func (b *Bundle) checkInstallModes(at place) {
	for i, mode := range b.CSV.Spec.InstallModes {
		if !slices.Contains(allModes(), mode.Type) {
			at.index(i).field("type").errorf("%q is not one of %s", mode.Type, joinModes(allModes()))
		}
	}
	if len(b.supportedModes()) == 0 {
		at.refusef("no install mode is supported; add one, such as {type: AllNamespaces, supported: true}")
	}
}

func checkPermissions(list place, permissions []v1alpha1.StrategyDeploymentPermissions) {
	for i, permission := range permissions {
		at := list.index(i)
		if permission.ServiceAccountName != "" {
			at.field("serviceAccountName").checkName(permission.ServiceAccountName, validation.IsDNS1123Subdomain)
		}
		for j, rule := range permission.Rules {
			checkRule(at.field("rules").index(j), rule)
		}
	}
}

func checkRule(at place, rule rbacv1.PolicyRule) {
	namesResources := len(rule.APIGroups) > 0 && len(rule.Resources) > 0
	hasTarget := namesResources || len(rule.NonResourceURLs) > 0
	if len(rule.Verbs) == 0 || !hasTarget {
		at.errorf(`a rule needs verbs, and either apiGroups ("" is the core group) with resources, or nonResourceURLs`)
	}
}

func (b *Bundle) checkObjects(problems *Problems) {
	seen := map[objectKey]*unstructured.Unstructured{}
	for _, object := range b.Objects {
		at := problems.at(document(b.saved.objects[object]), manifestsDir)
		checkKind(at.field("kind"), object)

		key := objectKey{kind: object.GetKind(), name: object.GetName()}
		switch earlier := seen[key]; {
		case key.name == "":
			at.field("metadata.name").refusef("is required")
		case earlier != nil:
			file := fileOf(b.saved.objects[earlier])
			at.field("metadata.name").refusef("%s %s is also in %s; keep one", key.kind, key.name, file)
		}
		seen[key] = object

		// The caller may have changed the object since it was read.
		at.doc.Value = object.Object
		err := at.doc.Decode(typeOfKind(key.kind))
		problems.add(Error, at.doc.File, err)
	}
}

func checkKind(at place, object *unstructured.Unstructured) {
	if _, allowed := lookUpKind(object.GroupVersionKind().GroupKind()); allowed {
		return
	}
	kind := object.GetKind()
	advice := "remove it, or have the operator create it"
	if kind == "Deployment" || kind == "APIService" || strings.HasSuffix(kind, "WebhookConfiguration") {
		advice = "declare it in the ClusterServiceVersion"
	}
	at.refusef("OLM allows no %s (%s) in a bundle; %s", kind, object.GetAPIVersion(), advice)
}

func fileOf(read kubeyaml.Object) string {
	if read.File == "" {
		return "the bundle"
	}
	return read.File
}
