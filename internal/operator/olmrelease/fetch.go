package olmrelease

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kreg-dev/kreg/internal/host/program"
	"github.com/kreg-dev/kreg/internal/operator/olm"
)

const (
	repositoryV0          = "operator-framework/operator-lifecycle-manager"
	repositoryV1          = "operator-framework/operator-controller"
	repositoryCertManager = "cert-manager/cert-manager"
)

// Manifests are all that installing a release takes.
type Manifests struct {
	release Release
	olm     component
	// certManager is nil for a release that needs none.
	certManager *component
}

// component is the manifests of one project's release.
type component struct {
	name string
	// version is empty if the host does not say which is the latest.
	version string
	objects []*unstructured.Unstructured
}

func (comp component) String() string {
	if comp.version == "" {
		return comp.name
	}
	return comp.name + " " + comp.version
}

// Fetch downloads a release, which needs no cluster. It includes the latest cert-manager even
// for a cluster that has one, so that kreg.lock does not depend on the cluster.
func Fetch(ctx context.Context, gateway program.Gateway, release Release) (*Manifests, error) {
	files := &assets{gateway: gateway, repository: repositoryV1, version: release.Version}
	names := []string{"operator-controller.yaml"}
	if release.API == olm.V0 {
		files.repository = repositoryV0
		names = []string{"crds.yaml", "olm.yaml"}
	}
	objects, err := files.objects(ctx, names...)
	if err != nil {
		return nil, err
	}
	// OperatorHub's catalog is large and moves daily, and in v0 no install succeeds while it is down.
	objects = slices.DeleteFunc(objects, isCatalog)
	m := &Manifests{release: release, olm: component{name: "OLM", version: files.version, objects: objects}}
	if !slices.ContainsFunc(objects, needsCertManager) {
		return m, nil
	}
	files = &assets{gateway: gateway, repository: repositoryCertManager}
	objects, err = files.objects(ctx, "cert-manager.yaml")
	if err != nil {
		return nil, fmt.Errorf("%s needs cert-manager: %w", m.olm, err)
	}
	m.certManager = &component{name: "cert-manager", version: files.version, objects: objects}
	return m, nil
}

func isCatalog(obj *unstructured.Unstructured) bool {
	return obj.GetKind() == "CatalogSource" || obj.GetKind() == "ClusterCatalog"
}

func needsCertManager(obj *unstructured.Unstructured) bool {
	return obj.GroupVersionKind().Group == "cert-manager.io"
}
