package bundle

import (
	"slices"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
)

func (b *Bundle) owns(crd string) bool {
	return slices.ContainsFunc(b.CSV.Spec.CustomResourceDefinitions.Owned, func(d v1alpha1.CRDDescription) bool { return d.Name == crd })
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
		if !slices.ContainsFunc(crd.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return v.Name == owned.Version }) {
			at.field("version").errorf("the CRD %s has no version %q, so OLM waits for it forever", crd.Name, owned.Version)
		}
		if owned.Kind != crd.Spec.Names.Kind {
			at.field("kind").warnf("is %q, but the CRD says %q", owned.Kind, crd.Spec.Names.Kind)
		}
	}
}

func (b *Bundle) checkCRDs(problems *Problems, thorough bool) {
	for _, crd := range b.CRDs {
		read := b.saved.crds[crd]
		at := problems.at(document(read), manifestsDir)
		if first := b.crd(crd.Name); first != crd {
			at.field("metadata.name").refusef("the CRD %s is also in %s; keep one", crd.Name, fileOf(b.saved.crds[first]))
		}
		if want := crd.Spec.Names.Plural + "." + crd.Spec.Group; crd.Name != want {
			at.field("metadata.name").refusef("is %q, but must be the plural and the group, %q", crd.Name, want)
		}
		if crd.Spec.PreserveUnknownFields {
			at.field("spec.preserveUnknownFields").refusef("a v1 CRD cannot set it; use x-kubernetes-preserve-unknown-fields in the schema")
		}
		stored := 0
		for _, version := range crd.Spec.Versions {
			if version.Storage {
				stored++
			}
		}
		if stored != 1 {
			at.field("spec.versions").refusef("%d versions have storage: true; exactly one must", stored)
		}
		if !thorough {
			continue
		}

		for i, version := range crd.Spec.Versions {
			checkSchema(at.field("spec.versions").index(i).field("schema.openAPIV3Schema"), version.Schema)
		}
		if read.Unstructured != nil && read.GroupVersionKind().Version != "v1" {
			at.field("apiVersion").warnf("clusters no longer serve %s; kreg converts the CRD to v1, and OLM does not", read.GetAPIVersion())
		}
		if service := b.undeclaredConversion(crd); service != nil {
			at.field("spec.conversion").warnf("no ConversionWebhook of the CSV lists this CRD, so under OLM it calls %s/%s, with no certificate from OLM", service.Namespace, service.Name)
		}
	}
}

func checkSchema(at place, validation *apiextensionsv1.CustomResourceValidation) {
	if validation == nil || validation.OpenAPIV3Schema == nil {
		at.errorf("is required")
		return
	}
	var hub apiextensions.JSONSchemaProps
	if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(validation.OpenAPIV3Schema, &hub, nil); err != nil {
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
