package crdcheck

import (
	"testing"

	"github.com/kreg-dev/kreg/internal/kube"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/kubetest"
)

func TestCluster(t *testing.T) {
	inDir(t, map[string]string{"old.yaml": widgetCRD("a", "b"), "new.yaml": widgetCRD("a")})
	server := kubetest.New(t, widgetCRD("a", "b"), crdOf("Unrelated", "y.io", "a"), widget)
	opts := Options{Cluster: kube.Options{Kubeconfig: server.Kubeconfig}}
	for _, live := range []string{"cluster", "cluster:", "cluster:kind-test"} {
		expect.Equal(t, "the output", check(t, opts, live, "new.yaml"), fieldGone+objectLoses)
	}
	expect.Equal(t, "the output", check(t, opts, "new.yaml", "cluster:"), "")
	expect.Contains(t, check(t, opts, "cluster:other", "new.yaml"), "error: ", "other")
	opts.Objects = []string{"cluster:"}
	expect.Equal(t, "the output", check(t, opts, "old.yaml", "new.yaml"), fieldGone+objectLoses)
	expect.Equal(t, "the output", check(t, opts, "cluster:", "new.yaml"), fieldGone+objectLoses)
}
