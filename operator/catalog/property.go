package catalog

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	typePackage         = "olm.package"
	typePackageRequired = "olm.package.required"
	typeGVK             = "olm.gvk"
	typeGVKRequired     = "olm.gvk.required"
	typeObject          = "olm.bundle.object"
	typeCSVMetadata     = "olm.csv.metadata"
	typeChannel         = "olm.channel"
)

type packageValue struct {
	PackageName string `json:"packageName"`
	Version     string `json:"version"`
	Release     string `json:"release,omitempty"`
}

type packageRequiredValue struct {
	PackageName  string `json:"packageName"`
	VersionRange string `json:"versionRange"`
}

type gvkValue struct {
	Group   string `json:"group"`
	Kind    string `json:"kind"`
	Version string `json:"version"`
}

type objectValue struct {
	Data []byte `json:"data"`
}

type channelValue struct {
	ChannelName string `json:"channelName"`
}

// csvMetadataValue is the part of a CSV that OLM's package server shows.
type csvMetadataValue struct {
	Annotations           map[string]string                  `json:"annotations,omitempty"`
	APIServiceDefinitions v1alpha1.APIServiceDefinitions     `json:"apiServiceDefinitions"`
	CRDDescriptions       v1alpha1.CustomResourceDefinitions `json:"crdDescriptions"`
	Description           string                             `json:"description,omitempty"`
	DisplayName           string                             `json:"displayName,omitempty"`
	InstallModes          []v1alpha1.InstallMode             `json:"installModes,omitempty"`
	Keywords              []string                           `json:"keywords,omitempty"`
	Labels                map[string]string                  `json:"labels,omitempty"`
	Links                 []v1alpha1.AppLink                 `json:"links,omitempty"`
	Maintainers           []v1alpha1.Maintainer              `json:"maintainers,omitempty"`
	Maturity              string                             `json:"maturity,omitempty"`
	MinKubeVersion        string                             `json:"minKubeVersion,omitempty"`
	NativeAPIs            []metav1.GroupVersionKind          `json:"nativeAPIs,omitempty"`
	Provider              v1alpha1.AppLink                   `json:"provider"`
}

// checkShape reports a value that opm could not decode as its type.
func (p Property) checkShape() error {
	switch p.Type {
	case typePackageRequired:
		return decodesAs[packageRequiredValue](p.Value)
	case typeGVK, typeGVKRequired:
		return decodesAs[gvkValue](p.Value)
	case typeObject:
		return decodesAs[objectValue](p.Value)
	case typeCSVMetadata:
		return decodesAs[csvMetadataValue](p.Value)
	case typeChannel:
		return decodesAs[channelValue](p.Value)
	default:
		return decodesAs[json.RawMessage](p.Value)
	}
}

func decodesAs[T any](value json.RawMessage) error {
	if len(value) == 0 {
		return errors.New("has no value")
	}
	err := json.Unmarshal(value, new(T))
	return plainJSONError(err)
}

// plainJSONError words a type mismatch without the names of Go types.
func plainJSONError(err error) error {
	mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err)
	if !ok {
		return err
	}
	field := cmp.Or(mismatch.Field, "the value")
	want := "a number"
	switch mismatch.Type.Kind() {
	case reflect.String:
		want = "text (put it in quotes)"
	case reflect.Slice:
		want = "a list"
	case reflect.Struct, reflect.Map:
		want = "a mapping"
	case reflect.Bool:
		want = "true or false"
	}
	return fmt.Errorf("%s must be %s, found %s", field, want, mismatch.Value)
}
