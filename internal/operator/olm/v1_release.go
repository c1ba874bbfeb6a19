package olm

import (
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/kreg-dev/kreg/internal/kube"
)

const (
	// watchGate is the feature gate without which OLM v1 installs only for all namespaces.
	watchGate = "SingleOwnNamespaceInstallSupport"
	// watchAdvice names the manifests, since most releases keep spec.config out of their standard CRD too.
	watchAdvice = "install OLM from its experimental manifests, which have the feature gate " + watchGate
)

// releaseV1 is what the cluster's release of OLM v1 needs and allows. It is read from
// the API and the Deployments, since nothing there states a version.
type releaseV1 struct {
	needsAccount bool
	hasConfig    bool
	// allNamespacesOnly is set if it is certain that the watchGate is off.
	allNamespacesOnly bool
	// controllers are the Deployments that pull images, as far as they were found.
	controllers []kube.Ref
}

func (in Installer) readReleaseV1(ctx context.Context) (releaseV1, error) {
	crdRef := kube.CRD("clusterextensions." + groupV1)
	crd, err := kube.GetAs[apiextensionsv1.CustomResourceDefinition](ctx, in.Kube, crdRef)
	if err != nil {
		return releaseV1{}, fmt.Errorf("reading OLM's %s: %w", crdRef, err)
	}
	var release releaseV1
	for _, version := range crd.Spec.Versions {
		if version.Name != "v1" || version.Schema == nil || version.Schema.OpenAPIV3Schema == nil {
			continue
		}
		spec := version.Schema.OpenAPIV3Schema.Properties["spec"]
		release.needsAccount = slices.Contains(spec.Required, "serviceAccount")
		_, release.hasConfig = spec.Properties["config"]
	}

	// Their labels differ between releases. A user who may not list them loses only advice.
	all, _ := kube.ListAs[appsv1.Deployment](ctx, in.Kube, kube.Deployment("", ""), "")
	for _, deployment := range all {
		switch deployment.Name {
		case "operator-controller-controller-manager":
			release.allNamespacesOnly = !release.hasConfig && !enablesGate(deployment, watchGate)
			fallthrough
		case "catalogd-controller-manager":
			release.controllers = append(release.controllers, kube.Deployment(deployment.Namespace, deployment.Name))
		}
	}
	return release, nil
}

func enablesGate(deployment *appsv1.Deployment, gate string) bool {
	for _, container := range deployment.Spec.Template.Spec.Containers {
		args := strings.Join(container.Args, " ")
		if strings.Contains(args, gate+"=true") || strings.Contains(args, "AllAlpha=true") {
			return true
		}
	}
	return false
}
