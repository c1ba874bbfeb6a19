package bundle

import (
	"errors"
	"slices"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	rbacv1 "k8s.io/api/rbac/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kreg-dev/kreg/internal/kube/kubeyaml"
)

// Validate returns what is wrong with the bundle, by file and line. Of the
// API server's rules for CRDs it applies the basic ones: see [Bundle.CheckCRDs].
func (b *Bundle) Validate() Problems { return b.check(true) }

// check leaves out, unless thorough, what concerns only the bundle's author:
// the slow checks of schemas, what only opm and catalogs mind, and the matters
// that a conversion repairs.
func (b *Bundle) check(thorough bool) Problems {
	var problems Problems
	b.checkMetadata(&problems, thorough)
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
		b.checkForCatalog(csv)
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

	checkMeta(csv.field("metadata"), b.CSV.Labels, b.CSV.Annotations)
	b.checkInstallModes(spec.field("installModes"))
	checkPermissions(spec.field("install.spec.permissions"), b.strategy().Permissions)
	checkPermissions(spec.field("install.spec.clusterPermissions"), b.strategy().ClusterPermissions)
}

func (b *Bundle) checkInstallModes(at place) {
	for i, mode := range b.CSV.Spec.InstallModes {
		if !slices.Contains(allModes(), mode.Type) {
			at.index(i).field("type").errorf("%q is not one of %s", mode.Type, joinModes(allModes()))
		}
		isSame := func(other v1alpha1.InstallMode) bool { return other.Type == mode.Type }
		if slices.ContainsFunc(b.CSV.Spec.InstallModes[:i], isSame) {
			at.index(i).field("type").errorf("%s is listed twice, which OLM refuses; keep one", mode.Type)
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
		typed := typeOfKind(key.kind)
		if err := at.doc.Decode(typed); err != nil {
			problems.add(Error, at.doc.File, err)
			continue
		}
		checkObject(at, object, typed)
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
