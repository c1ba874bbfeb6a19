package crdcheck

import apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

// ReadingVersion returns the version in which to read the objects of a live CRD
// to try them against next, which may be nil. It is "" if none is served.
func ReadingVersion(live, next *apiextensionsv1.CustomResourceDefinition) string {
	return readingVersion(live, next)
}
