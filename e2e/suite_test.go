//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/mockregistry"
)

// suiteScript is a project's own test script. Its standard output is what it has fetched.
const suiteScript = `set -eu
export XDG_CACHE_HOME=$(mktemp -d "$PWD/cache.XXXXXX") XDG_CONFIG_HOME=$PWD/config

docker run --rm "quay.io/$ORG/tool:1"
docker build --tag "example.com/$ORG/built:1" --build-arg ORG image >&2

if ! kind get clusters | grep -qx "$CLUSTER"; then
  kind create cluster --name "$CLUSTER" --image "$NODE_IMAGE" --config kind.yaml >&2
fi
kind load docker-image --name "$CLUSTER" "example.com/$ORG/built:1" >&2

helm uninstall widget --ignore-not-found >&2
helm install widget widget --repo https://example.com/charts >&2
kubectl get configmap/widget-1.0.0 --output name

kubectl wait --timeout 5m --for create serviceaccount/default >&2
kubectl wait --timeout 5m --for condition=Available --namespace kube-system deployment/coredns >&2
kubectl delete pods --all >&2
kubectl apply --filename https://example.com/pods.yaml >&2
if ! kubectl wait --timeout 5m --for 'jsonpath={.status.phase}=Succeeded' pods --all >&2; then
  kubectl describe pods >&2
  kubectl logs fetcher >&2
  exit 1
fi
kubectl logs built
kubectl logs fetcher
`

// suiteKindConfig keeps a busy machine from costing the control plane its leases.
const suiteKindConfig = `kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
kubeadmConfigPatches:
- |
  kind: ClusterConfiguration
  controllerManager: {extraArgs: {leader-elect: "false"}}
  scheduler: {extraArgs: {leader-elect: "false"}}
`

// suitePods takes the organization. A fetch may fail while Services are still being set up.
const suitePods = `apiVersion: v1
kind: Pod
metadata: {name: built}
spec:
  restartPolicy: Never
  containers: [{name: main, image: "example.com/%[1]s/built:1", imagePullPolicy: Never}]
---
apiVersion: v1
kind: Pod
metadata: {name: fetcher}
spec:
  restartPolicy: OnFailure
  containers:
  - name: main
    image: quay.io/%[1]s/app:1
    imagePullPolicy: Always
    args: [fetch, "https://example.com/data.txt", "quay.io/%[1]s/operand:1"]
`

// uneditedSuite is a project whose suite never mentions kreg, and the mocks of its upstreams.
type uneditedSuite struct {
	*kindCluster
	// org is in the name of each of its images, and of no other test's.
	org  string
	quay *mockUpstream
	site *sidecar
	// pins are the lines that its lock must have for images.
	pins []string
}

func newUneditedSuite(t *testing.T) *uneditedSuite {
	t.Helper()
	expect.Programs(t, "helm")
	r := newRig(t).withKindProvider().withDocker(t)
	s := &uneditedSuite{org: unique() + "-org", quay: r.startUpstream(t, mockregistry.Options{})}
	for _, name := range []string{"tool", "base", "app", "operand"} {
		image := workload(t, "this is "+name+" of "+s.org)
		s.quay.put(t, s.org+"/"+name+":1", image)
		s.pins = append(s.pins, fmt.Sprintf("quay.io/%s/%s:1@%s", s.org, name, digestOf(t, image)))
	}
	files := map[string]string{"/pods.yaml": fmt.Sprintf(suitePods, s.org), "/data.txt": "this is the data\n"}
	s.site = r.startSidecar(t, "site", string(must(json.Marshal(files))(t)))

	r.write(t, "kreg.yaml", fmt.Sprintf("version: 1\nupstreams:\n  quay.io: %s\n  example.com: %s\n", s.quay.url, s.site.url))
	r.write(t, "suite.sh", suiteScript)
	r.write(t, "kind.yaml", suiteKindConfig)
	r.write(t, "image/Dockerfile", "ARG ORG\nFROM quay.io/$ORG/base:1\nCOPY Dockerfile /\n")
	t.Cleanup(func() { s.removeImages(t) })
	s.kindCluster = r.reserveCluster(t.Cleanup)
	s.rig = r.with("ORG="+s.org, "CLUSTER="+s.name, "NODE_IMAGE="+suite.nodeImage)
	return s
}

// engineImages returns the IDs of the suite's images, under whatever name the engine has them.
func (s *uneditedSuite) engineImages(t *testing.T) []string {
	t.Helper()
	var ids []string
	for line := range strings.Lines(s.run(t, suite.engine, "images", "--no-trunc", "--format", "{{.ID}} {{.Repository}}")) {
		if id, name, _ := strings.Cut(line, " "); strings.Contains(name, s.org) {
			ids = append(ids, id)
		}
	}
	return ids
}

// removeImages goes by the list, which has a built image before its base.
func (s *uneditedSuite) removeImages(t *testing.T) {
	t.Helper()
	for _, id := range s.engineImages(t) {
		s.attempt(t, suite.engine, "rmi", "--force", id) // An image with two names is listed twice.
	}
}

// record runs the suite online, and returns its output and the lock that comes of it.
func (s *uneditedSuite) record(t *testing.T) (output, lock string) {
	t.Helper()
	output = s.kreg(t, "run", "sh", "suite.sh")
	s.kreg(t, "lock")
	return output, s.run(t, "cat", "kreg.lock")
}

func TestUneditedSuite(t *testing.T) {
	s := newUneditedSuite(t)
	output, lock := s.record(t)
	expect.Contains(t, output, "this is tool", "configmap/widget-1.0.0", "this is base", "200 OK\nthis is the data\n{", "schemaVersion")
	expect.Contains(t, lock, s.pins...)
	expect.Contains(t, lock, "https://example.com/pods.yaml", "https://example.com/data.txt", "widget-1.0.0.tgz")
	expect.Equal(t, "pinned images", strings.Count(lock, ":1@sha256:"), len(s.pins))
	expect.Contains(t, s.kubectl(t, "get", "--namespace=kube-public", "configmap/local-registry-hosting", "-o", "yaml"), s.host)
	if env := s.run(t, suite.engine, "inspect", "--format", "{{.Config.Env}}", s.controlPlane()); strings.Contains(env, "@") {
		t.Errorf("the node has the run's proxy: %s", env)
	}

	// The engine now has the images, and the suite reuses its cluster.
	must(0, os.Remove(s.write(t, "kreg.lock", "")))(t)
	s.kreg(t, "report", "--reset")
	_, warmLock := s.record(t)
	expect.Equal(t, "the lock from a warm engine", warmLock, lock)

	s.kreg(t, "export", "all.tar")
	s.delete(t)
	s.quay.stop(t)
	s.site.stop(t)
	s.kreg(t, "down", "--purge")
	s.removeImages(t)
	expect.Equal(t, "the suite's images in the engine", len(s.engineImages(t)), 0)

	s.kreg(t, "import", "all.tar")
	expect.Equal(t, "the output offline", s.kreg(t, "run", "--offline", "sh", "suite.sh"), output)
	s.kreg(t, "report", "--check")
	s.kreg(t, "lock", "--check")

	// The command succeeds, and the run fails for what a node was refused.
	unlocked := "quay.io/" + s.org + "/unlocked:1"
	const awaitRefusal = `kubectl run unlocked --image "$0" &&
timeout 240 sh -c 'until kubectl get pod unlocked | grep -q ImagePull; do sleep 0.5; done' && echo swallowed`
	expect.Contains(t, s.fails(t, "run", "--offline", "sh", "-c", awaitRefusal, unlocked), "swallowed", "refused offline:\n  "+unlocked)

	// The cluster outlives its runs, with the project's pins.
	s.says(t, pod{image: "quay.io/" + s.org + "/tool:1"}, "this is tool of "+s.org)
}
