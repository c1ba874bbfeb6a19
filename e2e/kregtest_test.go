//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kreg-dev/kreg/kregtest"
)

func TestKregtestClustersInParallel(t *testing.T) {
	full(t)
	shell := newRig(t)
	made := make([]*kregtest.Cluster, 2)
	t.Run("group", func(t *testing.T) {
		for i := range made {
			t.Run(fmt.Sprint(i), func(t *testing.T) {
				t.Parallel()
				made[i] = kregtest.NewCluster(t, kregtest.ClusterOptions{Image: nodeImage()})
				c := &kindCluster{rig: shell.with("KUBECONFIG=" + made[i].Kubeconfig), name: made[i].Name}
				push(t, made[i].Registry+"/app:1", workload(t, made[i].Name))
				c.says(t, pod{image: made[i].Registry + "/app:1"}, made[i].Name)
			})
		}
	})
	left := shell.run(t, "docker", "ps", "-a", "--format", "{{.Names}}") + shell.run(t, "docker", "volume", "ls", "-q")
	for _, c := range made {
		if c != nil && (strings.Contains(left, c.Name) || strings.Contains(left, strings.Replace(c.Registry, "localhost:", "kreg-", 1))) {
			t.Errorf("%+v is left among:\n%s", c, left)
		}
	}
}
