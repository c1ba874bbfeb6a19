// Package bundle reads, checks and builds operator bundles in the registry+v1
// format, and converts them to plain manifests that install without OLM.
//
// [FromFS], [FromTar] and [FromImage] give a [Bundle], and so does filling one
// in. It needs no cluster, container engine or registry.
package bundle

import (
	"encoding/json"
	"slices"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kreg-dev/kreg/internal/kube/kubeyaml"
)

// Bundle is one version of an operator.
type Bundle struct {
	Package        string
	Channels       []string
	DefaultChannel string
	// Annotations are the other entries of metadata/annotations.yaml.
	Annotations map[string]string

	CSV *v1alpha1.ClusterServiceVersion
	// CRDs are all v1: those that were saved as v1beta1 have been converted.
	CRDs []*apiextensionsv1.CustomResourceDefinition
	// Objects are the manifests that are neither the CSV nor a CRD.
	Objects []*unstructured.Unstructured

	// Dependencies and Properties are the entries of metadata/dependencies.yaml
	// and metadata/properties.yaml.
	Dependencies []Property
	Properties   []Property

	saved saved
}

// Property is a typed fact about a bundle, or something that it requires.
type Property struct {
	Type  string          `json:"type"`
	Value json.RawMessage `json:"value"`
}

// saved is what a bundle that was read remembers of its files.
type saved struct {
	annotations, dependencies, properties kubeyaml.Document

	csv     kubeyaml.Object
	crds    map[*apiextensionsv1.CustomResourceDefinition]kubeyaml.Object
	objects map[*unstructured.Unstructured]kubeyaml.Object
	// incomplete is set when a manifest could not be read.
	incomplete bool
	// others are carried into the image unread, such as scorecard tests.
	others map[string][]byte
}

const (
	annotationPrefix         = "operators.operatorframework.io.bundle."
	mediaTypeAnnotation      = annotationPrefix + "mediatype.v1"
	manifestsAnnotation      = annotationPrefix + "manifests.v1"
	metadataAnnotation       = annotationPrefix + "metadata.v1"
	packageAnnotation        = annotationPrefix + "package.v1"
	channelsAnnotation       = annotationPrefix + "channels.v1"
	defaultChannelAnnotation = annotationPrefix + "channel.default.v1"

	mediaType = "registry+v1"

	manifestsDir     = "manifests"
	metadataDir      = "metadata"
	testsDir         = "tests"
	annotationsFile  = metadataDir + "/annotations.yaml"
	dependenciesFile = metadataDir + "/dependencies.yaml"
	propertiesFile   = metadataDir + "/properties.yaml"
)

func (b *Bundle) strategy() *v1alpha1.StrategyDetailsDeployment {
	return &b.CSV.Spec.InstallStrategy.StrategySpec
}

func (b *Bundle) deployment(name string) *v1alpha1.StrategyDeploymentSpec {
	deployments := b.strategy().DeploymentSpecs
	for i := range deployments {
		if deployments[i].Name == name {
			return &deployments[i]
		}
	}
	return nil
}

func (b *Bundle) crd(name string) *apiextensionsv1.CustomResourceDefinition {
	for _, crd := range b.CRDs {
		if crd.Name == name {
			return crd
		}
	}
	return nil
}

func (b *Bundle) object(kind, name string) *unstructured.Unstructured {
	for _, object := range b.Objects {
		if object.GetKind() == kind && object.GetName() == name {
			return object
		}
	}
	return nil
}

// accounts returns the service accounts that the CSV's permissions create.
func (b *Bundle) accounts() []string {
	var names []string
	for _, p := range slices.Concat(b.strategy().Permissions, b.strategy().ClusterPermissions) {
		if name := p.ServiceAccountName; name != "" && name != defaultAccount {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// createsAccount reports whether installing the bundle creates a service account.
func (b *Bundle) createsAccount(name string) bool {
	return slices.Contains(b.accounts(), name) || b.object("ServiceAccount", name) != nil
}

// containers returns all containers of a pod, the init containers last.
func containers(pod *corev1.PodSpec) []*corev1.Container {
	var all []*corev1.Container
	for _, list := range [][]corev1.Container{pod.Containers, pod.InitContainers} {
		for i := range list {
			all = append(all, &list[i])
		}
	}
	return all
}
