package olmtest

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kreg-dev/kreg/internal/kube"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/operator/catalog"
)

const ownerLabel = groupV1 + "/owner-name"

// reconcileCatalog goes on serving the old image when it cannot pull the new.
func (v *V1) reconcileCatalog(obj *unstructured.Unstructured) {
	image := field(obj, "spec.source.image.ref")
	if v.Catalogs[image] == nil {
		setCondition(obj, "Progressing", "Retrying", "error creating image source: reading manifest: manifest unknown")
	} else {
		setCondition(obj, "Progressing", "Succeeded", "Successfully unpacked")
		setCondition(obj, "Serving", "Available", "Serving desired content")
		v.setField(obj, "status.resolvedSource.image.ref", image)
	}
	v.Store(obj)
}

// reconcileExtension leaves Installed true when an upgrade fails.
func (v *V1) reconcileExtension(obj *unstructured.Unstructured) {
	if err := v.install(obj); err != nil {
		setCondition(obj, "Progressing", "Retrying", err.Error())
	} else {
		setCondition(obj, "Progressing", "Succeeded", "Desired state reached")
	}
	v.Store(obj)
}

func (v *V1) install(extension *unstructured.Unstructured) error {
	if err := v.authorize(extension); err != nil {
		return err
	}
	content, err := v.selectedCatalog(extension)
	if err != nil {
		return err
	}
	node, err := resolve(extension, content)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(content.Bundles, func(b catalog.Bundle) bool { return b.Name == node.Name })
	image := content.Bundles[i].Image
	if failure := v.Failures[image]; failure != "" {
		return fmt.Errorf("error for resolved bundle %q with version %q: %s", node.Name, node.Version, failure)
	}
	message := "Installed bundle " + image + " successfully"
	if installed, _ := kube.FindCondition(extension, "Installed"); installed.Message != message {
		v.installs = append(v.installs, image)
	}
	setCondition(extension, "Installed", "Succeeded", message)
	v.setField(extension, "status.install.bundle.name", node.Name)
	v.setField(extension, "status.install.bundle.version", node.Version)
	v.deploy(extension, node.Name == v.Crashes)
	return nil
}

func (v *V1) authorize(extension *unstructured.Unstructured) error {
	namespace, account := field(extension, "spec.namespace"), field(extension, "spec.serviceAccount.name")
	if v.Load(kube.Namespace(namespace)) == nil {
		return fmt.Errorf("namespaces %q not found", namespace)
	}
	if v.release.OwnRights {
		return nil
	}
	if v.Load(kube.Ref{APIVersion: "v1", Kind: "ServiceAccount", Namespace: namespace, Name: account}) == nil {
		return errors.New("installation cannot proceed due to missing ServiceAccount")
	}
	subject := fmt.Sprintf("kind:ServiceAccount name:%s namespace:%s]", account, namespace)
	for _, binding := range v.all("ClusterRoleBinding") {
		isAdmin := field(binding, "roleRef.name") == "cluster-admin"
		if isAdmin && strings.Contains(fmt.Sprint(binding.Object["subjects"]), subject) {
			return nil
		}
	}
	return fmt.Errorf(`deployments.apps "manager" is forbidden: User %q cannot get resource`, account)
}

// selectedCatalog fails if any catalog that the extension does not rule out is not serving.
func (v *V1) selectedCatalog(extension *unstructured.Unstructured) (*catalog.Catalog, error) {
	labels, _, _ := unstructured.NestedStringMap(extension.Object, "spec", "source", "catalog", "selector", "matchLabels")
	selected := labels[groupV1+"/metadata.name"]
	content := &catalog.Catalog{}
	for _, obj := range v.all("ClusterCatalog") {
		if selected != "" && selected != obj.GetName() {
			continue
		}
		content = v.Catalogs[field(obj, "status.resolvedSource.image.ref")]
		if content == nil {
			return nil, fmt.Errorf("error walking catalogs: catalog %q is not being served", obj.GetName())
		}
	}
	return content, nil
}

// resolve picks the newest bundle that is asked for and at most one edge away, a deprecated one last.
func resolve(extension *unstructured.Unstructured, content *catalog.Catalog) (catalog.Node, error) {
	name, version := field(extension, "spec.source.catalog.packageName"), field(extension, "spec.source.catalog.version")
	channels, _, _ := unstructured.NestedStringSlice(extension.Object, "spec", "source", "catalog", "channels")
	installed := field(extension, "status.install.bundle.name")
	var current, deprecated []catalog.Node
	for _, graph := range content.Graphs() {
		if graph.Package != name || (len(channels) > 0 && !slices.Contains(channels, graph.Channel)) {
			continue
		}
		for _, node := range graph.Nodes {
			hasEdge := slices.ContainsFunc(node.Edges, func(edge catalog.Edge) bool { return edge.From == installed })
			reachable := installed == "" || installed == node.Name || hasEdge
			switch {
			case !reachable, version != "" && version != node.Version:
			case node.Deprecated:
				deprecated = append(deprecated, node)
			default:
				current = append(current, node)
			}
		}
	}
	candidates := slices.Concat(current, deprecated)
	if len(candidates) == 0 {
		return catalog.Node{}, fmt.Errorf("no bundles found for package %q matching version %q", name, version)
	}
	return candidates[0], nil
}

func (v *V1) deploy(extension *unstructured.Unstructured, crashes bool) {
	const objects = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s, namespace: %[2]s, labels: %[3]s}
spec: {selector: {matchLabels: %[3]s}, template: {metadata: {annotations: {olm.targetNamespaces: %[4]q}}}}
status: {replicas: 1, updatedReplicas: 1, availableReplicas: %[5]d}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: %[1]s-1, namespace: %[2]s, labels: %[3]s, ownerReferences: [{uid: %[1]s, controller: true}]}
---
apiVersion: v1
kind: Pod
metadata: {name: %[1]s-1-a, namespace: %[2]s, labels: %[3]s, ownerReferences: [{uid: %[1]s-1, controller: true}]}
status: {containerStatuses: [%[6]s]}
---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.%[1]s, labels: %[3]s}}`
	available, container := 1, "{name: manager, ready: true}"
	if crashes {
		available, container = 0, "{name: manager, restartCount: 3, lastState: {terminated: {exitCode: 1, reason: Error}}}"
	}
	name, namespace := extension.GetName(), field(extension, "spec.namespace")
	labels := fmt.Sprintf("{%s/owner-kind: ClusterExtension, %s: %s}", groupV1, ownerLabel, name)
	v.Put(fmt.Sprintf(objects, name, namespace, labels, v.watched(extension), available, container))
}

// watched ignores the extension's wish, and says nothing, while the feature gate is off.
func (v *V1) watched(extension *unstructured.Unstructured) string {
	switch {
	case !v.release.WatchGate:
		return ""
	case v.release.Config:
		return field(extension, "spec.config.inline.watchNamespace")
	default:
		return extension.GetAnnotations()[groupV1+"/watch-namespace"]
	}
}

func (v *V1) collectGarbage() {
	for _, obj := range v.Objects() {
		owner := obj.GetLabels()[ownerLabel]
		if owner != "" && v.Load(kube.Ref{APIVersion: groupV1 + "/v1", Kind: "ClusterExtension", Name: owner}) == nil {
			v.Remove(kube.RefOf(obj))
		}
	}
}

func (v *V1) setField(obj *unstructured.Unstructured, path, value string) {
	expect.OK(v.t, unstructured.SetNestedField(obj.Object, value, strings.Split(path, ".")...))
}

// setCondition has no status to choose: OLM reports its retries as true too.
func setCondition(obj *unstructured.Unstructured, name, reason, message string) {
	conditions, _, _ := unstructured.NestedSlice(obj.Object, "status", "conditions")
	conditions = slices.DeleteFunc(conditions, func(c any) bool { return c.(map[string]any)["type"] == name })
	conditions = append(conditions, map[string]any{
		"type": name, "status": "True", "reason": reason, "message": message, "observedGeneration": obj.GetGeneration(),
	})
	_ = unstructured.SetNestedSlice(obj.Object, conditions, "status", "conditions") // The status is a map.
}
