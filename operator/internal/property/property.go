// Package property holds the values of the typed facts that bundles declare and catalogs list.
package property

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The types that opm knows.
const (
	TypePackage         = "olm.package"
	TypePackageRequired = "olm.package.required"
	TypeGVK             = "olm.gvk"
	TypeGVKRequired     = "olm.gvk.required"
	TypeObject          = "olm.bundle.object"
	TypeCSVMetadata     = "olm.csv.metadata"
	TypeChannel         = "olm.channel"
	TypeConstraint      = "olm.constraint"
	TypeLabel           = "olm.label"
)

// MaxRelease is the length to which the ClusterServiceVersion CRD limits spec.release.
const MaxRelease = 20

// PackageRequired is a dependency on a package.
type PackageRequired struct {
	PackageName  string `json:"packageName"`
	VersionRange string `json:"versionRange"`
}

// GVK is an API that is provided or required.
type GVK struct {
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

// CSVMetadata is the part of a CSV that OLM's package server shows.
type CSVMetadata struct {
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

// CheckShape reports a value that opm could not decode as its type.
func CheckShape(kind string, value json.RawMessage) error {
	switch kind {
	case TypePackageRequired:
		return decodesAs[PackageRequired](value)
	case TypeGVK, TypeGVKRequired:
		return decodesAs[GVK](value)
	case TypeObject:
		return decodesAs[objectValue](value)
	case TypeCSVMetadata:
		return decodesAs[CSVMetadata](value)
	case TypeChannel:
		return decodesAs[channelValue](value)
	default:
		return decodesAs[json.RawMessage](value)
	}
}

func decodesAs[T any](value json.RawMessage) error {
	if len(value) == 0 {
		return errors.New("has no value")
	}
	err := json.Unmarshal(value, new(T))
	return PlainJSONError(err)
}

// PlainJSONError words a type mismatch without the names of Go types.
func PlainJSONError(err error) error {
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
