package bundles

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kreg-dev/kreg/internal/kube"
	"github.com/kreg-dev/kreg/internal/operator/source"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/kubetest"
	"github.com/kreg-dev/kreg/operator/bundle"
)

func TestMain(m *testing.M) { os.Exit(expect.NoInternet(m.Run)) }

func TestApplyDeletesOnlyWhatAnEarlierVersionLeft(t *testing.T) {
	dir := expect.Files(t, t.TempDir(), map[string]string{
		"metadata/annotations.yaml": "annotations: {operators.operatorframework.io.bundle.package.v1: op}",
		"manifests/kept.yaml":       "{apiVersion: v1, kind: ConfigMap, metadata: {name: kept}}",
		"manifests/csv.yaml": `{apiVersion: operators.coreos.com/v1alpha1, kind: ClusterServiceVersion, metadata: {name: op.v2},
spec: {installModes: [{type: AllNamespaces, supported: true}], install: {strategy: deployment, spec: {deployments: [{name: op,
spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: op}]}}}}]}}}}`,
	})
	labelled := func(kind, metadata, namespace string) string {
		return fmt.Sprintf("{%s, metadata: {%s, labels: {%s: op, %s: %s}}}", kind, metadata, bundle.PackageLabel, bundle.NamespaceLabel, namespace)
	}
	const configMap = "apiVersion: v1, kind: ConfigMap"
	server := kubetest.New(t,
		labelled(configMap, "name: kept, namespace: ops", "ops"),
		labelled(configMap, "name: kept, namespace: once-watched", "ops"),
		labelled(configMap, "name: of-another-install, namespace: ops", "other"),
		labelled(configMap, "name: made-by-it, namespace: ops, ownerReferences: [{uid: w, controller: true}]", "ops"),
		labelled("apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole", "name: old", "ops"),
		labelled("apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition", "name: olds.x.io", "ops"),
	)
	status := map[string]any{"replicas": int64(1), "updatedReplicas": int64(1), "availableReplicas": int64(1)}
	server.Admit = func(obj *unstructured.Unstructured) error {
		if obj.GetKind() == "Deployment" {
			obj.Object["status"] = status
		}
		return nil
	}
	applier := Applier{Opener: source.Opener{}, Kube: server.Client(kube.Options{Interval: time.Millisecond}), Log: expect.Silence()}
	options := ApplyOptions{Source: dir, Options: bundle.Options{Namespace: "ops"}, Timeout: time.Minute, DryRun: true}
	inCluster := func() string { return strings.Join(names(kube.RefsOf(server.Objects())), "\n") + "\n" }
	leftovers := []string{"ConfigMap once-watched/kept", "ClusterRole old"}

	before := inCluster()
	expect.Equal(t, "what a dry run would delete", expect.Must(applier.Apply(t.Context(), options)).Deleted, leftovers)
	expect.Equal(t, "the cluster after a dry run", inCluster(), before)

	options.DryRun = false
	expect.Equal(t, "what is deleted", expect.Must(applier.Apply(t.Context(), options)).Deleted, leftovers)
	expect.Contains(t, inCluster(), "Deployment ops/op\n", "ops/kept\n", "of-another-install\n", "made-by-it\n", "olds.x.io\n")
	expect.Equal(t, "what is deleted again", expect.Must(applier.Apply(t.Context(), options)).Deleted, []string{})

	status = map[string]any{"conditions": []any{map[string]any{"reason": "ProgressDeadlineExceeded"}}}
	_, err := applier.Apply(t.Context(), options)
	expect.Error(t, err, "Deployment ops/op")
}
