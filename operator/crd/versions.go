package crd

import (
	"cmp"
	"fmt"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/utils/ptr"
)

// storageHistory maps each version that objects may be stored in to the last
// release that stored it.
type storageHistory map[storedVersion]string

type storedVersion struct{ crd, version string }

func (h storageHistory) record(r Release) {
	for _, d := range r.CRDs {
		for _, name := range d.Status.StoredVersions {
			h[storedVersion{d.Name, name}] = r.Name
		}
		if v := storageVersion(d); v != nil {
			h[storedVersion{d.Name, v.Name}] = r.Name
		}
	}
}

func storageVersion(d *definition) *apiVersion {
	for i, v := range d.Spec.Versions {
		if v.Storage {
			return &d.Spec.Versions[i]
		}
	}
	return nil
}

func findVersion(d *definition, name string) *apiVersion {
	for i, v := range d.Spec.Versions {
		if v.Name == name {
			return &d.Spec.Versions[i]
		}
	}
	return nil
}

// versions compares each version of a CRD with its namesake.
func (r *report) versions(before, after *definition, stored storageHistory) {
	oldStorage, newStorage := storageVersion(before), storageVersion(after)
	if oldStorage != nil && newStorage != nil {
		r.changed(Warning, "storage-version", "storage version", oldStorage.Name, newStorage.Name)
	}
	for i := range before.Spec.Versions {
		was := &before.Spec.Versions[i]
		r.base.Version = was.Name
		r.version(before, after, was, stored)
	}
	r.base.Version = ""
}

func (r *report) version(before, after *definition, was *apiVersion, stored storageHistory) {
	storedBy, isStored := stored[storedVersion{before.Name, was.Name}]
	is := findVersion(after, was.Name)
	if is == nil {
		switch {
		case isStored:
			release := cmp.Or(storedBy, "an earlier release")
			message := fmt.Sprintf("version removed, but %s stored objects in it", release)
			r.add(Breaking, "stored-version-removed", "", message, "stored", "")
		case was.Served:
			r.add(Breaking, "version-removed", "", "version removed", "served", "")
		}
		return
	}
	stillServed := was.Served && is.Served
	switch {
	case stillServed:
		r.endpoints(was, is)
	case was.Served:
		r.add(Breaking, "version-unserved", "", "version no longer served", "served", "not served")
	}
	if stillServed || isStored {
		r.schemas(rootSchema(before, was), rootSchema(after, is))
	}
}

// endpoints compares what a served version offers besides its schema.
func (r *report) endpoints(before, after *apiVersion) {
	if !before.Deprecated && after.Deprecated {
		r.add(Warning, "version-deprecated", "", "version deprecated", "served", "deprecated")
	}
	var none apiextensionsv1.CustomResourceSubresources
	was, is := ptr.Deref(before.Subresources, none), ptr.Deref(after.Subresources, none)
	r.statusSubresource(was.Status != nil, is.Status != nil)
	r.scaleSubresource(was.Scale, is.Scale)
	r.shrunk(Breaking, "selectable-fields", "selectable field", selectableFields(before), selectableFields(after))
}

func (r *report) statusSubresource(had, has bool) {
	switch {
	case had && !has:
		r.add(Breaking, "subresources", "", "status subresource removed", "status", "")
	case has && !had:
		const message = "status subresource added, so writes to the object no longer set status"
		r.add(Warning, "subresources", "", message, "", "status")
	}
}

func (r *report) scaleSubresource(was, is *apiextensionsv1.CustomResourceSubresourceScale) {
	const check = "subresources"
	switch {
	case was == nil && is == nil:
	case is == nil:
		r.add(Breaking, check, "", "scale subresource removed", "scale", "")
	case was == nil:
		r.add(Warning, check, "", "scale subresource added, so "+is.SpecReplicasPath+" cannot be negative", "", "scale")
	default:
		r.changed(Breaking, check, "scale specReplicasPath", was.SpecReplicasPath, is.SpecReplicasPath)
		r.changed(Warning, check, "scale statusReplicasPath", was.StatusReplicasPath, is.StatusReplicasPath)
		if selector := was.LabelSelectorPath; selector != nil {
			r.changed(Warning, check, "scale labelSelectorPath", *selector, ptr.Deref(is.LabelSelectorPath, ""))
		}
	}
}

func selectableFields(v *apiVersion) []string {
	paths := make([]string, len(v.SelectableFields))
	for i, f := range v.SelectableFields {
		paths[i] = f.JSONPath
	}
	return paths
}
