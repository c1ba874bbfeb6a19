// Package privatekey owns the warning that a converted bundle holds a private
// key. The conversion gives it, and a caller that prints no object can tell it
// from the other warnings.
package privatekey

import (
	"encoding/base64"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Warnings returns one for each Secret among objects that holds a private key.
func Warnings(objects []*unstructured.Unstructured) []string {
	const format = "the output holds a private key, in the Secret %s; do not commit or publish it"
	var warnings []string
	for _, object := range objects {
		if object.GetKind() == "Secret" && holdsKey(object) {
			warnings = append(warnings, fmt.Sprintf(format, object.GetName()))
		}
	}
	return warnings
}

func holdsKey(secret *unstructured.Unstructured) bool {
	for _, field := range []string{"data", "stringData"} {
		values, _, _ := unstructured.NestedStringMap(secret.Object, field)
		for _, value := range values {
			decoded, _ := base64.StdEncoding.DecodeString(value)
			if strings.Contains(value+string(decoded), "PRIVATE KEY-----") {
				return true
			}
		}
	}
	return false
}
