package olmtest

import (
	_ "embed"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"testing"
	"text/template"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kreg-dev/kreg/internal/kube"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/kubetest"
	"github.com/kreg-dev/kreg/operator/catalog"
	"github.com/kreg-dev/kreg/operator/crd"
)

const groupV1 = "olm.operatorframework.io"

// readsPerPass makes the controllers lag, so that a client meets each stale status.
const readsPerPass = 4

//go:embed v1_crds.yaml.tmpl
var crdsV1 string

// ReleaseV1 is how releases of OLM v1 differ. The zero value is 1.5 as it is shipped.
type ReleaseV1 struct {
	// OwnRights is set for a release that needs no service account, as from 1.11.
	OwnRights bool
	// Config is set if the API has spec.config, as in 1.8.
	Config bool
	// WatchGate is the feature gate SingleOwnNamespaceInstallSupport.
	WatchGate bool
}

// Manifests returns the release's CRDs, and a Deployment that is ready.
func (r ReleaseV1) Manifests() string {
	var text strings.Builder
	if err := template.Must(template.New("").Parse(crdsV1)).Execute(&text, r); err != nil {
		panic(err)
	}
	const controller = `---
apiVersion: apps/v1
kind: Deployment
metadata: {name: operator-controller-controller-manager, namespace: olmv1-system}
spec: {template: {spec: {containers: [{args: ["--feature-gates=SingleOwnNamespaceInstallSupport=%t"]}]}}}
status: {replicas: 1, updatedReplicas: 1, availableReplicas: 1}
`
	return text.String() + fmt.Sprintf(controller, r.WatchGate)
}

// V1 is a cluster with fakes of catalogd and operator-controller. Set its fields only between a client's calls.
type V1 struct {
	*kubetest.Server
	// Catalogs are the images that OLM can pull, by name.
	Catalogs map[string]*catalog.Catalog
	// Failures are OLM's messages for the bundles that it cannot pull or apply, by image.
	Failures map[string]string
	// Crashes is the name of a bundle whose pod crashes.
	Crashes string

	t       testing.TB
	release ReleaseV1
	crds    []*apiextensionsv1.CustomResourceDefinition

	mu       sync.Mutex
	reads    int
	installs []string
}

// NewV1 starts a cluster that has OLM v1, and the objects of the given YAML streams.
func NewV1(t testing.TB, release ReleaseV1, streams ...string) *V1 {
	t.Helper()
	v := &V1{
		Server:   kubetest.New(t, release.Manifests()),
		Catalogs: map[string]*catalog.Catalog{},
		Failures: map[string]string{},
		t:        t,
		release:  release,
	}
	for _, obj := range v.all("CustomResourceDefinition") {
		v.crds = append(v.crds, expect.Must(kube.As[apiextensionsv1.CustomResourceDefinition](obj)))
	}
	v.Put(streams...)
	v.Admit = v.admit
	v.BeforeRead = v.tick
	return v
}

// Installs returns the images of the bundles that OLM has installed, in order.
func (v *V1) Installs() []string {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.installs
}

// Stall keeps the controllers from acting for the next so many reads.
func (v *V1) Stall(reads int) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.reads = -reads
}

// check returns an error for the first thing that the release's CRDs reject in objects, or drop from them.
func (v *V1) check(objects ...*unstructured.Unstructured) error {
	findings, err := crd.CheckObjects(v.t.Context(), crd.Release{}, crd.Release{Name: "OLM", CRDs: v.crds}, objects)
	if err != nil || len(findings) == 0 {
		return err
	}
	return fmt.Errorf("%s", findings[0])
}

// admit plays the API server's part: validation, immutable fields and the generation.
func (v *V1) admit(obj *unstructured.Unstructured) error {
	if obj.GroupVersionKind().Group != groupV1 {
		return nil
	}
	if err := v.check(obj); err != nil {
		return err
	}
	obj.SetGeneration(1)
	old := v.Load(kube.RefOf(obj))
	if old == nil {
		return nil
	}
	for _, path := range []string{"spec.namespace", "spec.serviceAccount.name"} {
		if field(old, path) != field(obj, path) {
			return fmt.Errorf("%s is immutable", path)
		}
	}
	obj.SetGeneration(old.GetGeneration())
	if !reflect.DeepEqual(old.Object["spec"], obj.Object["spec"]) {
		obj.SetGeneration(old.GetGeneration() + 1)
	}
	return nil
}

// tick reconciles extensions before catalogs, so that they see a new catalog one pass late.
func (v *V1) tick() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.reads++
	if v.reads <= 0 || v.reads%readsPerPass != 0 {
		return
	}
	for _, extension := range v.all("ClusterExtension") {
		v.reconcileExtension(extension)
	}
	for _, clusterCatalog := range v.all("ClusterCatalog") {
		v.reconcileCatalog(clusterCatalog)
	}
	v.collectGarbage()
}

func (v *V1) all(kind string) []*unstructured.Unstructured {
	var objs []*unstructured.Unstructured
	for _, obj := range v.Objects() {
		if obj.GetKind() == kind {
			objs = append(objs, obj)
		}
	}
	return objs
}

// field returns the string at a dotted path, or "".
func field(obj *unstructured.Unstructured, path string) string {
	value, _, _ := unstructured.NestedString(obj.Object, strings.Split(path, ".")...)
	return value
}
