//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/mockregistry"
)

// TestKregMk includes the example in a Makefile of kubebuilder's shape.
func TestKregMk(t *testing.T) {
	expect.Programs(t, "make")
	c := shared(t)
	image, name := "controller-"+unique()+":latest", unique()
	t.Cleanup(func() {
		c.kubectl(t, "delete", "deployment", name, "--ignore-not-found", "--cascade=foreground")
		c.kreg(t, "rm", "--ignore-missing", image)
	})
	c.write(t, "kreg.mk", string(must(os.ReadFile(repoPath(t, "examples/ci/kreg.mk")))(t)))
	c.write(t, "manager.yaml", fmt.Sprintf(`apiVersion: apps/v1
kind: Deployment
metadata: {name: %s}
spec:
  strategy: {type: Recreate}
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec: {containers: [{name: manager, image: "IMG", args: [sleep]}]}
`, name))
	c.write(t, "Makefile", fmt.Sprintf(`IMG ?= %s
KIND_CLUSTER ?= %s
docker-build:
	docker image inspect ${IMG}
deploy:
	sed 's|IMG|${IMG}|' manager.yaml | kubectl apply -f -
include kreg.mk
`, image, c.name))

	for _, build := range []string{"first build", "second build"} {
		c.attempt(t, suite.engine, "rmi", image)
		c.toEngine(t, image, workload(t, build))
		c.withDocker(t).run(t, "make", "kreg-deploy")
		c.kubectl(t, "rollout", "status", "deployment/"+name, "--timeout=4m")
		expect.Eventually(t, 30*time.Second, "the "+build+" to run", func() bool {
			return strings.TrimSpace(c.attempt(t, "kubectl", "logs", "deployment/"+name).stdout) == build
		})
	}

	r := newRig(t)
	expect.Files(t, r.dir, lockedProject(t, r.startUpstream(t, mockregistry.Options{})))
	r.run(t, "make", "-f", repoPath(t, "examples/ci/kreg.mk"), "kreg-offline", "kreg-lock", "kreg-clean", "KIND_CLUSTER="+unique())
	expect.Contains(t, r.kreg(t, "status"), "offline")
	expect.Contains(t, r.kreg(t, "images"), "quay.io/t/locked:1")
}
