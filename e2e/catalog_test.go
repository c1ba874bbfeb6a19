//go:build e2e

package e2e

import "testing"

func TestCatalogApplyWithoutOLMNamesTheWaysOn(t *testing.T) {
	c, name := shared(t), unique()
	c.kreg(t, "fake-operator", "create", "--name", name)
	message := c.fails(t, "catalog", "apply", c.host+"/"+name+"-catalog", "--subscribe", name)
	contains(t, message, "OLM is not installed", "install OLM", "kreg bundle convert")
}

func TestFakeOperatorExample(t *testing.T) {
	full(t)
	need(t, "make")
	c := newRig(t).reserveCluster(t.Cleanup)
	example := c.in(repoPath(t, "examples", "fake-operator"))
	for _, step := range []struct{ target, version string }{{"kind-bootstrap-cluster-dev", "0.1.0"}, {"deploy", "0.2.0"}} {
		example.run(t, "make", step.target, "CLUSTER="+c.name, "VERSION="+step.version)
		stamp := c.kubectl(t, "get", "-n", "fake-operator", "widgets/sample", "-o", "jsonpath={.status.operatorVersion}")
		contains(t, stamp, step.version)
	}
}
