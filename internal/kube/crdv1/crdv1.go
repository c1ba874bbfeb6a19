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
	switch object.GetAPIVersion() {
	case apiextensionsv1.SchemeGroupVersion.String():
		if crd, ok := decodeQuickly(object.Object); ok {
			return crd, nil
		}
		crd := &apiextensionsv1.CustomResourceDefinition{}
		if err := object.Decode(crd); err != nil {
			return nil, err
		}
		return crd, nil
	case v1beta1.SchemeGroupVersion.String():
		old := &v1beta1.CustomResourceDefinition{}
		if err := object.Decode(old); err != nil {
			return nil, err
		}
		crd, err := upgrade(old)
		if err != nil {
			return nil, &kubeyaml.Error{File: object.File, Line: object.Line, Message: "converting to v1: " + err.Error()}
		}
		return crd, nil
	}
	return nil, &kubeyaml.Error{
		File: object.File, Line: object.Line, Field: "apiVersion",
		Message: fmt.Sprintf("%q is not a version of %s; use %s", object.GetAPIVersion(), Kind, apiextensionsv1.SchemeGroupVersion),
	}
}

func upgrade(old *v1beta1.CustomResourceDefinition) (*apiextensionsv1.CustomResourceDefinition, error) {
	v1beta1.SetDefaults_CustomResourceDefinitionSpec(&old.Spec)
	var hub apiextensions.CustomResourceDefinition
	if err := v1beta1.Convert_v1beta1_CustomResourceDefinition_To_apiextensions_CustomResourceDefinition(old, &hub, nil); err != nil {
		return nil, err
	}
	shared := &apiextensionsv1.CustomResourceDefinition{}
	if err := apiextensionsv1.Convert_apiextensions_CustomResourceDefinition_To_v1_CustomResourceDefinition(&hub, shared, nil); err != nil {
		return nil, err
	}
	// The conversion points every version at the same schema.
	crd := shared.DeepCopy()
	crd.TypeMeta = metav1.TypeMeta{APIVersion: apiextensionsv1.SchemeGroupVersion.String(), Kind: Kind}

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
	if apihelpers.IsProtectedCommunityGroup(crd.Spec.Group) && crd.Annotations[apiextensionsv1.KubeAPIApprovedAnnotation] == "" {
		metav1.SetMetaDataAnnotation(&crd.ObjectMeta, apiextensionsv1.KubeAPIApprovedAnnotation, "unapproved, converted from v1beta1")
	}
	return crd, nil
}
