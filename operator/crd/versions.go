package crd

import (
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
	if was, is := storageVersion(before), storageVersion(after); was != nil && is != nil {
		r.changed(Warning, "storage-version", "storage version", was.Name, is.Name)
	}
	defer func() { r.base.Version = "" }()
	for i := range before.Spec.Versions {
		was := &before.Spec.Versions[i]
		is := findVersion(after, was.Name)
		r.base.Version = was.Name
		storedBy, isStored := stored[storedVersion{before.Name, was.Name}]
		switch {
		case is == nil && isStored:
			if storedBy == "" {
				storedBy = "an earlier release"
			}
			message := fmt.Sprintf("version removed, but %s stored objects in it", storedBy)
			r.add(Breaking, "stored-version-removed", "", message, "stored", "")
		case is == nil && was.Served:
			r.add(Breaking, "version-removed", "", "version removed", "served", "")
		case is != nil && was.Served && !is.Served:
			r.add(Breaking, "version-unserved", "", "version no longer served", "served", "not served")
		case is != nil && was.Served:
			r.endpoints(was, is)
		}
		if is != nil && (was.Served && is.Served || isStored) {
			r.schemas(rootSchema(before, was), rootSchema(after, is))
		}
	}
}

// endpoints compares what a served version offers besides its schema.
func (r *report) endpoints(before, after *apiVersion) {
	if !before.Deprecated && after.Deprecated {
		r.add(Warning, "version-deprecated", "", "version deprecated", "served", "deprecated")
	}
	var none apiextensionsv1.CustomResourceSubresources
	was, is := ptr.Deref(before.Subresources, none), ptr.Deref(after.Subresources, none)
	switch {
	case was.Status != nil && is.Status == nil:
		r.add(Breaking, "subresources", "", "status subresource removed", "status", "")
	case was.Status == nil && is.Status != nil:
		r.add(Warning, "subresources", "", "status subresource added, so writes to the object no longer set status", "", "status")
	}
	switch {
	case was.Scale != nil && is.Scale == nil:
		r.add(Breaking, "subresources", "", "scale subresource removed", "scale", "")
	case was.Scale != nil:
		r.changed(Breaking, "subresources", "scale specReplicasPath", was.Scale.SpecReplicasPath, is.Scale.SpecReplicasPath)
		r.changed(Warning, "subresources", "scale statusReplicasPath", was.Scale.StatusReplicasPath, is.Scale.StatusReplicasPath)
		if selector := was.Scale.LabelSelectorPath; selector != nil {
			r.changed(Warning, "subresources", "scale labelSelectorPath", *selector, ptr.Deref(is.Scale.LabelSelectorPath, ""))
		}
	case is.Scale != nil:
		r.add(Warning, "subresources", "", "scale subresource added, so "+is.Scale.SpecReplicasPath+" cannot be negative", "", "scale")
	}
	r.shrunk(Breaking, "selectable-fields", "selectable field", selectableFields(before), selectableFields(after))
}

func selectableFields(v *apiVersion) []string {
	paths := make([]string, len(v.SelectableFields))
	for i, f := range v.SelectableFields {
		paths[i] = f.JSONPath
	}
	return paths
}
