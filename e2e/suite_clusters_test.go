//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	kindcluster "sigs.k8s.io/kind/pkg/cluster"

	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/mockregistry"
	"github.com/kreg-dev/kreg/kregtest"
)

// TestKindAsALibraryInARun also has the node image come through kreg.
func TestKindAsALibraryInARun(t *testing.T) {
	full(t)
	// A second kreg is the upstream, since the image is too large for a mock's memory.
	upstream, r := newRig(t), newRig(t)
	_, digest, _ := strings.Cut(upstream.kreg(t, "load", suite.nodeImage, "--tag", upstream.host+"/t/node:1"), "@")
	upstream.kreg(t, "up")
	must(0, must(connectEngine())(t).Join(t.Context(), upstream.container, "kind"))(t)
	r.write(t, "kreg.yaml", fmt.Sprintf("version: 1\nupstreams:\n  ghcr.io: http://%s:%d\n", upstream.container, upstream.port))
	r.kreg(t, "up")
	t.Cleanup(func() { r.attempt(t, suite.engine, "rmi", "--no-prune", "ghcr.io/t/node:1") })
	c := r.reserveCluster(t.Cleanup)

	t.Run("create", func(t *testing.T) {
		t.Chdir(r.dir)
		setenv(t, r.env)
		setenv(t, kregtest.NewRun(t, kregtest.RunOptions{Port: r.port}).Env)
		provider := kindcluster.ProviderWithDocker()
		if onPodman() {
			provider = kindcluster.ProviderWithPodman()
		}
		expect.OK(t, kindcluster.NewProvider(provider).Create(c.name,
			kindcluster.CreateWithNodeImage("ghcr.io/t/node:1"), kindcluster.CreateWithKubeconfigPath(os.Getenv("KUBECONFIG"))))
	})
	c.awaitReady(t)

	push(t, r.host+"/app:1", workload(t, "wired"))
	c.says(t, pod{image: r.host + "/app:1"}, "wired")
	expect.Contains(t, c.kubectl(t, "get", "-n", "kube-public", "configmap/local-registry-hosting", "-o", "yaml"), strconv.Itoa(r.port))
	r.kreg(t, "lock")
	expect.Contains(t, r.run(t, "cat", "kreg.lock"), "ghcr.io/t/node:1@"+digest)
}

func setenv(t *testing.T, variables []string) {
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
}

func TestClusterCreateImportsInsideAnOfflineRun(t *testing.T) {
	full(t)
	r := newRig(t)
	quay := r.startUpstream(t, mockregistry.Options{})
	quay.put(t, "t/app:1", workload(t, "imported"))
	r.write(t, "kreg.yaml", "version: 1\nupstreams:\n  quay.io: "+quay.url+"\n")
	r.kreg(t, "up", "--runtime", "container")
	r.kreg(t, "pull", "quay.io/t/app:1")
	r.kreg(t, "export", "all.tar")
	r.kreg(t, "down", "--purge")
	quay.stop(t)

	c := r.reserveCluster(t.Cleanup)
	const script = `kreg cluster create --name "$0" --import all.tar --wait 5m &&
kubectl wait --timeout 5m --for create serviceaccount/default &&
kubectl run app --image quay.io/t/app:1 --restart Never &&
kubectl wait --timeout 5m --for 'jsonpath={.status.phase}=Succeeded' pod/app &&
kubectl logs app && kreg doctor`
	expect.Contains(t, r.kreg(t, "run", "--offline", "sh", "-c", script, c.name), "imported", "every node rejects")
}
