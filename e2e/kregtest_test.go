//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/kregtest"
)

func TestKregtestClustersInParallel(t *testing.T) {
	full(t)
	shell := newRig(t)
	quay := shell.mapUpstream(t, "quay.io")
	quay.put(t, "t/app:1", workload(t, "from quay"))
	options := []kregtest.ClusterOptions{
		{Image: suite.nodeImage, Workers: 1, Upstreams: map[string]string{"quay.io": quay.url}},
		{Image: suite.nodeImage, Port: shell.port},
	}
	made := make([]*kregtest.Cluster, len(options))
	t.Run("group", func(t *testing.T) {
		for i := range made {
			t.Run(fmt.Sprint(i), func(t *testing.T) {
				t.Parallel()
				made[i] = kregtest.NewCluster(t, options[i])
				c := &kindCluster{rig: shell.with("KUBECONFIG=" + made[i].Kubeconfig), name: made[i].Name}
				push(t, made[i].Registry+"/app:1", workload(t, made[i].Name))
				c.says(t, pod{image: made[i].Registry + "/app:1"}, made[i].Name)
				c.says(t, pod{image: "quay.io/t/app:1"}, "from quay")
				expect.Equal(t, "nodes", len(strings.Fields(c.kubectl(t, "get", "nodes", "-o", "name"))), 1+options[i].Workers)
			})
		}
	})
	if t.Failed() {
		return
	}
	left := shell.run(t, suite.engine, "ps", "-a", "--format", "{{.Names}}") + shell.run(t, suite.engine, "volume", "ls", "-q")
	for _, name := range []string{made[0].Name, made[1].Name, strings.Replace(made[0].Registry, "localhost:", "kreg-", 1)} {
		if strings.Contains(left, name) {
			t.Errorf("%s is left among:\n%s", name, left)
		}
	}
	// The registry on a given port is left running.
	expect.Equal(t, "the registry", made[1].Registry, shell.host)
	expect.Contains(t, shell.run(t, suite.testprog, "get", "http://"+shell.host+"/v2/app/manifests/1"), "200 OK")

	_, err := kregtest.StartCluster(t.Context(), kregtest.ClusterOptions{Port: shell.port, Upstreams: options[0].Upstreams})
	expect.Error(t, err, "not the test's to change")
}
