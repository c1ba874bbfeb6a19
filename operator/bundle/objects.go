package bundle

import (
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// addBundleObjects adds the manifests beside the CSV and the CRDs. A
// ServiceAccount among them replaces the bare one that a permission made.
func (c *converter) addBundleObjects() error {
	for _, shipped := range c.bundle.Objects {
		kind := shipped.GroupVersionKind()
		name := shipped.GetName()
		info, _ := lookUpKind(kind.GroupKind())
		if info.addOn != "" && c.opts.OmitCustomKinds {
			c.warnf("%s %s is left out: it needs %s", kind.Kind, name, info.addOn)
			continue
		}
		if info.addOn != "" {
			c.warnf("%s %s needs %s, which a plain cluster lacks; --omit-custom-kinds leaves it out",
				kind.Kind, name, info.addOn)
		}

		object := shipped.DeepCopy()
		object.SetNamespace("")
		if info.namespaced {
			object.SetNamespace(c.opts.Namespace)
		}
		if removedVersion(object) {
			object.SetAPIVersion(schema.GroupVersion{Group: kind.Group, Version: "v1"}.String())
		}
		c.moveSubjects(object)
		c.put(object)
	}
	return nil
}

// removedVersion reports whether an object has a beta version of a built-in
// kind. Those that a bundle may hold have the same fields in v1.
func removedVersion(object *unstructured.Unstructured) bool {
	kind := object.GroupVersionKind()
	info, allowed := lookUpKind(kind.GroupKind())
	return allowed && info.addOn == "" && kind.Version != "v1"
}

// moveSubjects makes a binding follow the bundle's own service accounts to the
// install namespace.
func (c *converter) moveSubjects(binding *unstructured.Unstructured) {
	subjects, _ := binding.Object["subjects"].([]any)
	for _, item := range subjects {
		subject, _ := item.(map[string]any)
		name, _ := subject["name"].(string)
		namespace, _ := subject["namespace"].(string)
		switch {
		case subject["kind"] != rbacv1.ServiceAccountKind || namespace == c.opts.Namespace:
		case namespace == "":
			subject["namespace"] = c.opts.Namespace
		case name != defaultAccount && c.bundle.createsAccount(name):
			subject["namespace"] = c.opts.Namespace
			c.warnf("%s %s expects the service account %s in the namespace %s; "+
				"it now names %s, a change that OLM does not make",
				binding.GetKind(), binding.GetName(), name, namespace, c.opts.Namespace)
		}
	}
}
