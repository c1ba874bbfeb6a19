// Package crdv1 reads a CustomResourceDefinition of either API version as
// apiextensions.k8s.io/v1, the only one that clusters still serve.
package crdv1

import (
	"fmt"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kreg-dev/kreg/internal/kube/kubeyaml"
)

// Kind is the kind of a CRD.
const Kind = "CustomResourceDefinition"

// Is reports whether an object is a CRD of any API version.
func Is(object *unstructured.Unstructured) bool {
	gvk := object.GroupVersionKind()
	return gvk.Group == apiextensionsv1.GroupName && gvk.Kind == Kind
}

// Decode returns a CRD as v1. A v1 CRD comes back as written, without defaults.
//
// A v1beta1 CRD gets the structural schemas that v1 demands. They accept every
// object that the old ones did, and keep unknown fields where those were kept.
func Decode(object kubeyaml.Object) (*apiextensionsv1.CustomResourceDefinition, error) {
	current := apiextensionsv1.SchemeGroupVersion.String()
	switch object.GetAPIVersion() {
	case current:
		return decodeV1(object)
	case v1beta1.SchemeGroupVersion.String():
		return decodeV1beta1(object)
	}
	message := fmt.Sprintf("%q is not a version of %s; use %s", object.GetAPIVersion(), Kind, current)
	return nil, &kubeyaml.Error{File: object.File, Line: object.Line, Field: "apiVersion", Message: message}
}

func decodeV1(object kubeyaml.Object) (*apiextensionsv1.CustomResourceDefinition, error) {
	if crd, ok := decodeQuickly(object.Object); ok {
		return crd, nil
	}
	crd := &apiextensionsv1.CustomResourceDefinition{}
	if err := object.Decode(crd); err != nil {
		return nil, err
	}
	return crd, nil
}

func decodeV1beta1(object kubeyaml.Object) (*apiextensionsv1.CustomResourceDefinition, error) {
	old := &v1beta1.CustomResourceDefinition{}
	if err := object.Decode(old); err != nil {
		return nil, err
	}
	crd, err := convert(old)
	if err != nil {
		return nil, &kubeyaml.Error{File: object.File, Line: object.Line, Message: "converting to v1: " + err.Error()}
	}
	meetV1Rules(crd)
	return crd, nil
}

// convert does what the API server did to serve a v1beta1 CRD as v1.
func convert(old *v1beta1.CustomResourceDefinition) (*apiextensionsv1.CustomResourceDefinition, error) {
	toHub := v1beta1.Convert_v1beta1_CustomResourceDefinition_To_apiextensions_CustomResourceDefinition
	fromHub := apiextensionsv1.Convert_apiextensions_CustomResourceDefinition_To_v1_CustomResourceDefinition

	v1beta1.SetDefaults_CustomResourceDefinitionSpec(&old.Spec)
	var hub apiextensions.CustomResourceDefinition
	if err := toHub(old, &hub, nil); err != nil {
		return nil, err
	}
	var shared apiextensionsv1.CustomResourceDefinition
	if err := fromHub(&hub, &shared, nil); err != nil {
		return nil, err
	}
	// The conversion points every version at the same schema.
	crd := shared.DeepCopy()
	crd.TypeMeta = metav1.TypeMeta{APIVersion: apiextensionsv1.SchemeGroupVersion.String(), Kind: Kind}
	return crd, nil
}

// meetV1Rules changes what the API server would refuse in a new v1 CRD.
func meetV1Rules(crd *apiextensionsv1.CustomResourceDefinition) {
	for i := range crd.Spec.Versions {
		version := &crd.Spec.Versions[i]
		if version.Schema == nil || version.Schema.OpenAPIV3Schema == nil {
			version.Schema = &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &schema{}}
		}
		makeRootStructural(version.Schema.OpenAPIV3Schema, crd.Spec.PreserveUnknownFields)
	}
	crd.Spec.PreserveUnknownFields = false
	if crd.Spec.Conversion.Strategy == apiextensionsv1.NoneConverter {
		crd.Spec.Conversion = nil
	}
	const approval = apiextensionsv1.KubeAPIApprovedAnnotation
	if apihelpers.IsProtectedCommunityGroup(crd.Spec.Group) && crd.Annotations[approval] == "" {
		metav1.SetMetaDataAnnotation(&crd.ObjectMeta, approval, "unapproved, converted from v1beta1")
	}
}
