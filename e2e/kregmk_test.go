//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/kreg-dev/kreg/internal/testing/expect"
)

// managerDeployment takes a name and an image.
const managerDeployment = `apiVersion: apps/v1
kind: Deployment
metadata: {name: %s, labels: {control-plane: controller-manager}}
spec:
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec: {containers: [{name: manager, image: "%s", imagePullPolicy: IfNotPresent, args: [sleep]}]}
`

func TestEditLoop(t *testing.T) {
	c := shared(t)
	image, name := "controller-"+unique()+":latest", unique()
	t.Cleanup(func() {
		c.kubectl(t, "delete", "deployment", name, "--ignore-not-found", "--cascade=foreground")
		c.kreg(t, "rm", "--ignore-missing", image)
	})
	c.toEngine(t, image, workload(t, "first build"))
	c.kreg(t, "load", image)
	c.apply(t, fmt.Sprintf(managerDeployment, name, image))
	c.kubectl(t, "rollout", "status", "deployment/"+name, "--timeout=4m")

	c.run(t, suite.engine, "rmi", image)
	c.toEngine(t, image, workload(t, "second build"))
	expect.Contains(t, c.try(t, "load", image).stderr, "Deployment default/"+name+" in the cluster "+c.name+" still runs an older")
	c.kreg(t, "load", "--restart", "--timeout=5m", image)
	eventually(t, func() error {
		// This fails if the old pod, which has ended, is deleted between kubectl's two requests.
		logs := c.attempt(t, "kubectl", "--context", c.context(), "logs", "--selector=app="+name)
		if strings.TrimSpace(logs.stdout) != "second build" {
			return fmt.Errorf("the pods have printed %+v", logs)
		}
		return nil
	})

	// The build that runs is not restarted.
	c.kreg(t, "load", "--restart", image)
	expect.Equal(t, "the generation", c.kubectl(t, "get", "deployment", name, "-o", "jsonpath={.metadata.generation}"), "2")
}

// TestKregMk includes the example in a Makefile of kubebuilder's shape, whose
// installer links the kreg under test.
func TestKregMk(t *testing.T) {
	expect.Programs(t, "make")
	c := shared(t)
	c.write(t, "kreg.mk", string(must(os.ReadFile(repoPath(t, "examples/ci/kreg.mk")))(t)))
	c.write(t, "Makefile", `LOCALBIN ?= $(shell pwd)/bin
$(LOCALBIN):
	mkdir -p "$(LOCALBIN)"
go-install-tool = echo "Downloading $(2)@$(3)" && ln -sf "$$(command -v kreg)" "$(1)"
include kreg.mk
`)
	expect.Contains(t, c.attempt(t, "make", "kreg").stderr, "set KREG_VERSION")

	output := c.with("KIND_CLUSTER_NAME="+c.name).run(t, "make", "kreg-cluster", "KREG_VERSION=v1.2.3")
	expect.Contains(t, output, "Downloading github.com/kreg-dev/kreg@v1.2.3", "cluster "+c.name+" pulls through")
	// A name that no cluster has gets the list of those that exist.
	expect.Contains(t, c.with("KIND_CLUSTER_NAME="+unique()).attempt(t, "make", "kreg-clean", "KREG_VERSION=v1.2.3").stderr, c.name)
}
