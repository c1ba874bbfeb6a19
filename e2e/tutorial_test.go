//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/mockregistry"
)

// scaffoldMakefile has the targets of kubebuilder's that the tutorial uses, and does
// what its suite does: its own kind, a build on a base, kind load, a manifest from a
// URL and a pod from another registry. Each build has a new message.
const scaffoldMakefile = `IMG ?= controller:latest
manifests:
docker-build:
	echo build >>builds
	docker build -t $(IMG) .
deploy:
	sed 's|IMG|$(IMG)|' config/manager.yaml | kubectl apply -f -
test-e2e:
	kind create cluster --name $(KIND_CLUSTER) --image $(KREG_NODE_IMAGE)
	$(MAKE) docker-build IMG=$(TEST_IMG)
	kind load docker-image --name $(KIND_CLUSTER) $(TEST_IMG)
	kubectl wait --for create serviceaccount/default --timeout 5m
	kubectl apply -f https://github.com/org/addon/releases/download/v1/addon.yaml
	$(MAKE) deploy IMG=$(TEST_IMG)
	kubectl wait --for condition=Available deployment --all --timeout 5m
	docker exec $(KIND_CLUSTER)-control-plane timeout 20 sh -c "$$QUIESCE"
	kind delete cluster --name $(KIND_CLUSTER)
`

const scaffoldCRD = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: guestbooks.web.example.com}
spec:
  group: web.example.com
  scope: Namespaced
  names: {kind: Guestbook, plural: guestbooks}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
`

// TestTutorial runs the sh blocks of docs/tutorial.md, in order.
func TestTutorial(t *testing.T) {
	full(t)
	expect.Programs(t, "make", "git")
	r := newRig(t).withKindProvider().withDocker(t)
	org := unique()
	base, addon, testImage := "quay.io/"+org+"/base:1", "quay.io/"+org+"/addon:1", "example.com/"+org+":v0.0.1"
	quay := r.startUpstream(t, mockregistry.Options{})
	quay.put(t, org+"/base:1", workload(t, "base of "+org))
	quay.put(t, org+"/addon:1", workload(t, "addon of "+org))
	release := map[string]string{"/org/addon/releases/download/v1/addon.yaml": fmt.Sprintf(managerDeployment, "addon", addon)}
	github := r.startSidecar(t, "site", string(must(json.Marshal(release))(t)))
	r.kreg(t, "up", "--upstream", "quay.io="+quay.url, "--upstream", "github.com="+github.url)

	expect.Files(t, r.dir, map[string]string{
		"Makefile":                  scaffoldMakefile,
		"Dockerfile":                "FROM " + base + "\nCOPY builds /message\n",
		"config/manager.yaml":       fmt.Sprintf(managerDeployment, "manager", "IMG"),
		"config/crd/bases/crd.yaml": scaffoldCRD,
	})
	// The tutorial's own name for the image may be one of the user's.
	devImage := "controller-" + org + ":latest"
	t.Cleanup(func() { r.quietly(suite.engine, "rmi", "--force", testImage, devImage, base) })
	tests, dev := r.reserveCluster(t.Cleanup), r.reserveCluster(t.Cleanup)
	shell := r.with(noGitConfig(t)...).with(
		"KIND_CLUSTER="+tests.name, "KIND_CLUSTER_NAME="+dev.name, "TEST_IMG="+testImage, "QUIESCE="+quiesceScript)
	shell.run(t, "sh", "-ec", "git init; git config user.name test; git config user.email test@example.com; "+
		"git add .; git commit --message Scaffold")

	for _, block := range r.shellBlocks(t, repoPath(t, "docs", "tutorial.md")) {
		switch {
		case strings.Contains(block, "--offline"):
			expect.Contains(t, shell.run(t, "git", "show", "HEAD:kreg.lock"), base+"@", addon+"@", "addon.yaml")
			quay.stop(t)
			github.stop(t)
		case strings.Contains(block, "cluster delete"):
			expect.Equal(t, "the builds that the manager has seen", dev.kubectl(t, "logs", "deployment/manager"),
				"build\nbuild\nbuild\nbuild")
			expect.Equal(t, "the changes to tracked files", shell.run(t, "git", "diff", "--name-only"), "")
			dev.quiesce()
		}
		t.Log(shell.run(t, "sh", "-exc", "exec 2>&1\n"+strings.ReplaceAll(block, "controller:latest", devImage)))
	}
	expect.Contains(t, r.fails(t, "status"), "kreg up")
}
