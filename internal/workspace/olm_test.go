package workspace

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/cluster"
	"github.com/kreg-dev/kreg/internal/hermetic/export"
	"github.com/kreg-dev/kreg/internal/kube"
	"github.com/kreg-dev/kreg/internal/operator/olmrelease"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/fakeengine"
	"github.com/kreg-dev/kreg/internal/testing/kubetest"
	"github.com/kreg-dev/kreg/internal/testing/mockhost"
	"github.com/kreg-dev/kreg/internal/testing/olmtest"
)

const (
	olmV0Repository = "operator-framework/operator-lifecycle-manager"
	olmV1Repository = "operator-framework/operator-controller"

	certManagerManifests = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: certificates.cert-manager.io}
spec: {group: cert-manager.io, scope: Namespaced, names: {kind: Certificate, plural: certificates}, versions: [{name: v1, served: true}]}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: cert-manager, namespace: cert-manager}}`
	olmV0Manifests = `
{apiVersion: apps/v1, kind: Deployment, metadata: {name: olm-operator, namespace: olm}}
---
{apiVersion: operators.coreos.com/v1alpha1, kind: ClusterServiceVersion, metadata: {name: packageserver, namespace: olm}}
---
{apiVersion: operators.coreos.com/v1alpha1, kind: CatalogSource, metadata: {name: operatorhubio-catalog, namespace: olm}}`
)

// olmRig is a project with the cluster "test", and a mock of GitHub with OLM's releases.
type olmRig struct {
	*machine
	github *mockhost.Host
	dir    string
	// archive is an export for create to import.
	archive string
}

func newOLMRig(t *testing.T) olmRig {
	r := olmRig{machine: newMachine(t), github: mockhost.Start(t), dir: t.TempDir()}
	expect.OK(t, r.daemon.SetSettings(t.Context(), r.github.Settings(mockhost.GitHub, mockhost.GitHubAssets)))
	r.pin(r.dir)
	r.engine.AddCluster("test", 0)
	r.github.Release("cert-manager/cert-manager", "v1.18.2", "cert-manager.yaml", certManagerManifests)
	r.publishV1("v1.5.1")
	return r
}

func (r olmRig) publishV1(version string) {
	certificate := "---\n{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: olm, namespace: olmv1-system}}\n"
	r.github.Release(olmV1Repository, version, "operator-controller.yaml", "# "+version+"\n"+olmtest.ReleaseV1{}.Manifests()+certificate)
}

// apiServer returns one in which all that is applied becomes ready.
func (r olmRig) apiServer(objects ...string) *kubetest.Server {
	server := kubetest.New(r.t, objects...)
	server.Admit = func(obj *unstructured.Unstructured) error {
		established := []any{map[string]any{"type": "Established", "status": "True"}}
		obj.Object["status"] = map[string]any{
			"conditions": established, "phase": "Succeeded", "replicas": int64(1), "updatedReplicas": int64(1), "availableReplicas": int64(1),
		}
		return nil
	}
	return server
}

func (r olmRig) create(server *kubetest.Server, release string) (made Cluster, err error) {
	err = r.try(r.dir, func(ctx context.Context, w *Workspace) error {
		options := cluster.CreateOptions{Name: "test", Kubeconfig: server.Kubeconfig, Archive: r.archive}
		made, err = w.CreateClusterWithOLM(ctx, options, expect.Must(olmrelease.Parse(release)))
		return err
	})
	return made, err
}

func namesOfKind(server *kubetest.Server, kinds ...string) string {
	refs := slices.DeleteFunc(kube.RefsOf(server.Objects()), func(ref kube.Ref) bool { return !slices.Contains(kinds, ref.Kind) })
	return fmt.Sprint(refs)
}

func TestOLMv1IsLockedAndReplaysOffline(t *testing.T) {
	r := newOLMRig(t)
	server := r.apiServer()
	for range 2 {
		expect.Equal(t, "the version", expect.Must(r.create(server, "v1")).OLM.Version, "v1.5.1")
	}
	const installed = "[Certificate olmv1-system/olm Deployment cert-manager/cert-manager Deployment olmv1-system/operator-controller-controller-manager]"
	expect.Equal(t, "the objects", namesOfKind(server, "Certificate", "Deployment"), installed)

	expect.Must(r.lock(r.dir, LockOptions{}))
	lock := string(expect.Must(os.ReadFile(filepath.Join(r.dir, "kreg.lock"))))
	expect.Contains(t, lock, "latest/download/operator-controller.yaml", "download/v1.5.1/operator-controller.yaml", "download/v1.18.2/cert-manager.yaml")

	r.publishV1("v1.6.0")
	expect.Equal(t, "the pinned version", expect.Must(r.create(r.apiServer(), "v1")).OLM.Version, "v1.5.1")
	_, err := r.create(server, "v1@1.6.0")
	expect.Error(t, err, "already has OLM v1.5.1, which kreg does not replace with v1.6.0")

	settings := r.github.Settings(mockhost.GitHub, mockhost.GitHubAssets)
	settings.Offline = true
	expect.OK(t, r.daemon.SetSettings(t.Context(), settings))
	r.github.Stop()
	server = r.apiServer()
	expect.Equal(t, "the version offline", expect.Must(r.create(server, "v1")).OLM.Version, "v1.5.1")
	expect.Equal(t, "the objects offline", namesOfKind(server, "Certificate", "Deployment"), installed)
	_, err = r.create(r.apiServer(), "v1@1.4.0")
	expect.Error(t, err, "download/v1.4.0/operator-controller.yaml", "offline")
}

func TestOLMComesFromAnExportOnAMachineThatIsOffline(t *testing.T) {
	online := newOLMRig(t)
	expect.Must(online.create(online.apiServer(), "v1"))
	expect.Must(online.lock(online.dir, LockOptions{}))
	archive := filepath.Join(t.TempDir(), "export.tar")
	result(online.machine, online.dir, func(ctx context.Context, w *Workspace) ([]export.Image, error) {
		return w.Export(ctx, export.Options{Locked: true, Path: archive})
	})

	offline := olmRig{machine: newMachine(t), dir: online.dir, archive: archive}
	expect.OK(t, offline.daemon.SetSettings(t.Context(), api.Settings{Offline: true}))
	offline.engine.AddCluster("test", 0)
	expect.Equal(t, "the version", expect.Must(offline.create(offline.apiServer(), "v1")).OLM.Version, "v1.5.1")
}

func TestOLMv0ComesWithoutItsCatalogOrCertManager(t *testing.T) {
	r := newOLMRig(t)
	for _, version := range []string{"v0.45.0", "v0.46.0"} {
		r.github.Release(olmV0Repository, version, "crds.yaml", strings.Join(olmtest.APIs(), "\n---\n"))
		r.github.Release(olmV0Repository, version, "olm.yaml", olmV0Manifests)
	}
	server := r.apiServer()
	expect.Equal(t, "the version", expect.Must(r.create(server, "v0@0.45.0")).OLM.Version, "v0.45.0")
	got := namesOfKind(server, "CatalogSource", "ClusterServiceVersion", "Deployment")
	expect.Equal(t, "the objects", got, "[ClusterServiceVersion olm/packageserver Deployment olm/olm-operator]")

	expect.Must(r.create(server, "v0"))
	expect.Contains(t, r.messages(), "keeping OLM v0.45.0")
}

func TestOLMKeepsTheClustersCertManager(t *testing.T) {
	r := newOLMRig(t)
	server := r.apiServer(strings.Replace(certManagerManifests, "namespace: cert-manager", "namespace: theirs", 1))
	expect.Must(r.create(server, "v1"))
	want := "[Deployment olmv1-system/operator-controller-controller-manager Deployment theirs/cert-manager]"
	expect.Equal(t, "the Deployments", namesOfKind(server, "Deployment"), want)
}

func TestAnUnknownOLMVersionLeavesTheClusterAlone(t *testing.T) {
	r := newOLMRig(t)
	_, err := r.create(r.apiServer(), "v1@1.77.0")
	expect.Error(t, err, "v1.77.0/operator-controller.yaml: there is no such file", "operator-controller/releases lists the versions")
	expect.Equal(t, "the node's wiring", r.hostsFile("test"), "")
}

func TestOLMv1WiresPodsAndOlderOnesAreNamed(t *testing.T) {
	r := newOLMRig(t)
	server := r.apiServer()
	advice := func() string {
		controllers := []kube.Ref{{Namespace: "olmv1-system", Name: "catalogd-controller-manager"}}
		return result(r.machine, r.dir, func(ctx context.Context, w *Workspace) (string, error) {
			return w.adviseOnWiring(ctx, server.Client(kube.Options{}), controllers)
		})
	}
	olderPod := func(name string) {
		r.engine.Edit(nodeOf("test"), func(node *fakeengine.Container) {
			node.Exec = func(command []string, _ []byte) *fakeengine.Result {
				if fakeengine.AgentCommand(command) != "unwired" {
					return nil
				}
				return &fakeengine.Result{Stdout: name}
			}
		})
	}
	const restart = "`kubectl --context kind-test -n olmv1-system rollout restart deployment catalogd-controller-manager`"
	expect.Contains(t, advice(), "`kreg cluster attach --name test --pods`", restart)

	expect.Must(r.create(server, "v1"))
	olderPod("kube-system/coredns-1")
	expect.Equal(t, "the advice", advice(), "")

	olderPod("olmv1-system/catalogd-controller-manager-1")
	expect.Contains(t, advice(), "started before the cluster was wired", restart)
}
