package olm

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kreg-dev/kreg/internal/kube"
)

const (
	groupV1              = "olm.operatorframework.io"
	kindClusterCatalog   = "ClusterCatalog"
	kindClusterExtension = "ClusterExtension"

	// catalogd gives each ClusterCatalog this label.
	catalogNameLabel = groupV1 + "/metadata.name"
	// Releases without spec.config take the watched namespace from this annotation.
	watchAnnotation = groupV1 + "/watch-namespace"
)

func refV1(kind, name string) kube.Ref {
	return kube.Ref{APIVersion: groupV1 + "/v1", Kind: kind, Name: name}
}

// ownedBy is the label selector of all that OLM made for a ClusterExtension.
func ownedBy(extension string) string {
	return groupV1 + "/owner-kind=" + kindClusterExtension + "," + groupV1 + "/owner-name=" + extension
}

// clusterCatalog is what kreg reads of a ClusterCatalog.
type clusterCatalog struct {
	metav1.ObjectMeta `json:"metadata"`

	Status struct {
		Conditions     []metav1.Condition `json:"conditions"`
		ResolvedSource struct {
			Image struct {
				Ref string `json:"ref"`
			} `json:"image"`
		} `json:"resolvedSource"`
	} `json:"status"`
}

// clusterExtension is what kreg reads of a ClusterExtension.
type clusterExtension struct {
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Namespace      string `json:"namespace"`
		ServiceAccount struct {
			Name string `json:"name"`
		} `json:"serviceAccount"`
		Source struct {
			Catalog struct {
				PackageName string               `json:"packageName"`
				Version     string               `json:"version"`
				Selector    metav1.LabelSelector `json:"selector"`
			} `json:"catalog"`
		} `json:"source"`
	} `json:"spec"`
	Status struct {
		Conditions []metav1.Condition `json:"conditions"`
		Install    struct {
			Bundle struct {
				Name    string `json:"name"`
				Version string `json:"version"`
			} `json:"bundle"`
		} `json:"install"`
	} `json:"status"`
}

// extensionForm is the part of a ClusterExtension that depends on the cluster.
type extensionForm struct {
	name string
	// account is empty for a release that installs with its own rights.
	account string
	// hasConfig is set for a release whose API has spec.config.
	hasConfig bool
}

// objectsV1 has the installer account, which every release accepts.
func (p Plan) objectsV1() []*unstructured.Unstructured {
	objects := []*unstructured.Unstructured{p.clusterCatalog()}
	if p.request.Package == "" {
		return objects
	}
	for _, name := range p.namespaces() {
		objects = append(objects, kube.Namespace(name).NewObject())
	}
	objects = append(objects, p.installerRights()...)
	form := extensionForm{name: p.request.Package, account: p.installerAccount(), hasConfig: true}
	return append(objects, p.clusterExtension(form, p.finalVersion()))
}

func (p Plan) clusterCatalogRef() kube.Ref {
	return refV1(kindClusterCatalog, p.request.Name)
}

func (p Plan) clusterCatalog() *unstructured.Unstructured {
	source := map[string]any{"type": "Image", "image": map[string]any{"ref": p.request.Image}}
	return object(p.clusterCatalogRef(), map[string]any{"source": source})
}

func (p Plan) installerAccount() string {
	return "kreg-installer-" + p.request.Package
}

// installerRights are an administrator's: the installer must hold every right that
// any version of the operator is granted.
func (p Plan) installerRights() []*unstructured.Unstructured {
	const rbac = "rbac.authorization.k8s.io"
	name := p.installerAccount()
	account := managed(kube.Ref{APIVersion: "v1", Kind: "ServiceAccount", Namespace: p.namespace, Name: name})
	binding := managed(kube.Ref{APIVersion: rbac + "/v1", Kind: "ClusterRoleBinding", Name: name})
	binding.Object["roleRef"] = map[string]any{"apiGroup": rbac, "kind": "ClusterRole", "name": "cluster-admin"}
	binding.Object["subjects"] = []any{map[string]any{"kind": "ServiceAccount", "namespace": p.namespace, "name": name}}
	return []*unstructured.Unstructured{account, binding}
}

// finalVersion is "" if the extension is left to follow its channel. OLM v1 prefers
// the highest version that is not deprecated, so any other head has to be named.
func (p Plan) finalVersion() string {
	preferred := p.position(p.target.Name) == 0 && !p.target.Deprecated
	if p.request.Version == "" && preferred {
		return ""
	}
	return p.target.Version
}

// clusterExtension asks for a version, or if that is "" for the newest.
func (p Plan) clusterExtension(form extensionForm, version string) *unstructured.Unstructured {
	source := map[string]any{
		"packageName": p.request.Package,
		"channels":    []any{p.channel.Channel},
		// Without a selector, any catalog that is not serving stops the install.
		"selector": map[string]any{"matchLabels": map[string]any{catalogNameLabel: p.request.Name}},
	}
	if version != "" {
		source["version"] = version
	}
	spec := map[string]any{
		"namespace": p.namespace,
		"source":    map[string]any{"sourceType": "Catalog", "catalog": source},
	}
	if form.account != "" {
		spec["serviceAccount"] = map[string]any{"name": form.account}
	}
	extension := object(refV1(kindClusterExtension, form.name), spec)
	switch {
	case len(p.targets) == 0:
	case form.hasConfig:
		spec["config"] = map[string]any{"configType": "Inline", "inline": map[string]any{"watchNamespace": p.targets[0]}}
	default:
		extension.SetAnnotations(map[string]string{watchAnnotation: p.targets[0]})
	}
	return extension
}
