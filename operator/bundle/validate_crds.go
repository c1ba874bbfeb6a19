package bundle

import (
	"runtime"
	"slices"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kreg-dev/kreg/internal/base/brief"
	"github.com/kreg-dev/kreg/internal/base/parallel"
)

// CheckCRDs gives a file and a line to what check finds in each CRD, and leaves
// out the fields that [Bundle.Validate] faults too. It is for the API server's own
// validation, which imports too much for this package. Calls of check may overlap.
func (b *Bundle) CheckCRDs(check func(*apiextensionsv1.CustomResourceDefinition) field.ErrorList) Problems {
	checkOne := func(crd *apiextensionsv1.CustomResourceDefinition) (Problems, error) {
		var known, found Problems
		doc := document(b.saved.crds[crd])
		b.checkCRD(known.at(doc, manifestsDir), crd)
		checkSchemas(known.at(doc, manifestsDir), crd)
		for _, fault := range check(crd) {
			if !slices.ContainsFunc(known, func(p Problem) bool { return p.Field == fault.Field }) {
				found.at(doc, manifestsDir).field(fault.Field).errorf("%s", brief.Line(fault.ErrorBody()))
			}
		}
		return found, nil
	}
	perCRD, _ := parallel.Map(runtime.GOMAXPROCS(0), b.CRDs, checkOne)
	return slices.Concat(perCRD...).sorted()
}

func (b *Bundle) owns(crd string) bool {
	owned := b.CSV.Spec.CustomResourceDefinitions.Owned
	return slices.ContainsFunc(owned, func(d v1alpha1.CRDDescription) bool { return d.Name == crd })
}

func hasVersion(crd *apiextensionsv1.CustomResourceDefinition, name string) bool {
	return slices.ContainsFunc(crd.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool {
		return v.Name == name
	})
}

func (b *Bundle) checkOwnedCRDs(csv place) {
	for i, owned := range b.CSV.Spec.CustomResourceDefinitions.Owned {
		at := csv.field("spec.customresourcedefinitions.owned").index(i)
		crd := b.crd(owned.Name)
		if crd == nil {
			if !b.saved.incomplete {
				at.field("name").refusef("the bundle has no CRD %q; add it to manifests/", owned.Name)
			}
			continue
		}
		if !hasVersion(crd, owned.Version) {
			at.field("version").errorf("the CRD %s has no version %q, so OLM waits for it forever", crd.Name, owned.Version)
		}
		if owned.Kind != crd.Spec.Names.Kind {
			at.field("kind").errorf("is %q, but the CRD says %q", owned.Kind, crd.Spec.Names.Kind)
		}
	}
}

func (b *Bundle) checkCRDs(problems *Problems, thorough bool) {
	for _, crd := range b.CRDs {
		at := problems.at(document(b.saved.crds[crd]), manifestsDir)
		b.checkCRD(at, crd)
		if !thorough {
			continue
		}
		checkSchemas(at, crd)
		b.checkCRDPortability(at, crd)
	}
}

func (b *Bundle) checkCRD(at place, crd *apiextensionsv1.CustomResourceDefinition) {
	name := at.field("metadata.name")
	if first := b.crd(crd.Name); first != crd {
		name.refusef("the CRD %s is also in %s; keep one", crd.Name, fileOf(b.saved.crds[first]))
	}
	if want := crd.Spec.Names.Plural + "." + crd.Spec.Group; crd.Name != want {
		name.refusef("is %q, but must be the plural and the group, %q", crd.Name, want)
	}
	if crd.Spec.PreserveUnknownFields {
		at := at.field("spec.preserveUnknownFields")
		at.refusef("a v1 CRD cannot set it; use x-kubernetes-preserve-unknown-fields in the schema")
	}
	stored := 0
	names := map[string]bool{}
	for _, version := range crd.Spec.Versions {
		if version.Storage {
			stored++
		}
		if names[version.Name] {
			at.field("spec.versions").refusef("the version %q is listed twice; keep one", version.Name)
		}
		names[version.Name] = true
	}
	if stored != 1 {
		at.field("spec.versions").refusef("%d versions have storage: true; exactly one must", stored)
	}
}

// checkCRDPortability warns of what a conversion repairs and OLM does not.
func (b *Bundle) checkCRDPortability(at place, crd *apiextensionsv1.CustomResourceDefinition) {
	if read := b.saved.crds[crd]; read.Unstructured != nil && read.GroupVersionKind().Version != "v1" {
		at := at.field("apiVersion")
		at.warnf("clusters no longer serve %s; kreg converts the CRD to v1, and OLM does not", read.GetAPIVersion())
	}
	if !b.owns(crd.Name) {
		at.field("metadata.name").warnf("the CSV does not list this CRD in spec.customresourcedefinitions.owned, " +
			"so OLM neither waits for it nor grants roles on it")
	}
	if service := b.undeclaredConversion(crd); service != nil {
		at.field("spec.conversion").warnf("no ConversionWebhook of the CSV lists this CRD, "+
			"so under OLM it calls %s/%s, with no certificate from OLM", service.Namespace, service.Name)
	}
}

func checkSchemas(at place, crd *apiextensionsv1.CustomResourceDefinition) {
	for i, version := range crd.Spec.Versions {
		checkSchema(at.field("spec.versions").index(i).field("schema.openAPIV3Schema"), version.Schema)
	}
}

func checkSchema(at place, validation *apiextensionsv1.CustomResourceValidation) {
	if validation == nil || validation.OpenAPIV3Schema == nil {
		at.errorf("is required")
		return
	}
	root := validation.OpenAPIV3Schema
	var hub apiextensions.JSONSchemaProps
	if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(root, &hub, nil); err != nil {
		at.errorf("%v", err)
		return
	}
	structural, err := structuralschema.NewStructural(&hub)
	if err != nil {
		at.errorf("%v", err)
		return
	}
	for _, fault := range structuralschema.ValidateStructural(nil, structural) {
		at.field(fault.Field).errorf("%s", fault.ErrorBody())
	}
}
