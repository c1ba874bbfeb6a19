//go:build e2e

package e2e

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// kindCluster is a cluster, and the rig whose kubeconfig has it.
type kindCluster struct {
	*rig
	name string
}

var sharedCluster struct {
	once sync.Once
	*kindCluster
}

// shared returns the wired cluster, of one control plane and one worker, that
// tests use in turn. Its working directory is a new one, and it belongs to no project
// until the test makes one. A test must leave the registry online, and use names
// of its own.
func shared(t *testing.T) *kindCluster {
	t.Helper()
	sharedCluster.once.Do(func() {
		atEnd := func(cleanup func()) { suite.cleanups = append(suite.cleanups, cleanup) }
		c := makeRig(t, atEnd).reserveCluster(atEnd)
		c.kreg(t, "cluster", "create", "--name", c.name, "--workers", "1")
		c.awaitReady(t)
		sharedCluster.kindCluster = c
	})
	if sharedCluster.kindCluster == nil {
		t.Fatal("an earlier test failed to make the shared cluster")
	}
	c := &kindCluster{rig: sharedCluster.in(t.TempDir()), name: sharedCluster.name}
	t.Cleanup(func() { c.in(suite.dir).kreg(t, "up", "--takeover") })
	// Another cluster of this registry may have been the current one.
	c.run(t, "kubectl", "config", "use-context", c.context())
	return c
}

// reserveCluster returns a cluster that does not exist yet, but will be deleted.
func (r *rig) reserveCluster(cleanup func(func())) *kindCluster {
	c := &kindCluster{rig: r, name: unique()}
	cleanup(c.discard)
	return c
}

// discard deletes the cluster, if it is there, after a test.
func (c *kindCluster) discard() {
	c.quiesce()
	c.withKindProvider().quietly("kind", "delete", "cluster", "--name", c.name)
}

// quiesceScript holds the kubelet still, and waits for half a second without runc.
const quiesceScript = `systemctl kill --signal=STOP kubelet
quiet=0
while [ $quiet -lt 5 ]; do
  if grep -qsx runc /proc/[0-9]*/comm; then quiet=0; else quiet=$((quiet + 1)); fi
  sleep 0.1
done`

// quiesce makes a cluster that is still starting pods safe to delete. On cgroup v1
// runc freezes each new container for a moment, and a node that is killed just
// then can never be removed.
func (c *kindCluster) quiesce() {
	r := c.in(suite.dir).withKindProvider()
	nodes, _ := r.command(context.Background(), "kind", "get", "nodes", "--name", c.name).Output() // It may be gone.
	for _, node := range strings.Fields(string(nodes)) {
		r.quietly(suite.engine, "exec", node, "timeout", "20", "sh", "-c", quiesceScript)
	}
}

// delete runs `kreg cluster delete`.
func (c *kindCluster) delete(t *testing.T) {
	t.Helper()
	c.quiesce()
	c.kreg(t, "cluster", "delete", "--name", c.name)
}

// createCluster runs `kreg cluster create` with args, for the length of the test.
func (r *rig) createCluster(t *testing.T, args ...string) *kindCluster {
	t.Helper()
	c := r.reserveCluster(t.Cleanup)
	r.kreg(t, append([]string{"cluster", "create", "--name", c.name}, args...)...)
	c.awaitReady(t)
	return c
}

// plainCluster is like createCluster, with kind in the place of kreg.
func (r *rig) plainCluster(t *testing.T, image string, args ...string) *kindCluster {
	t.Helper()
	c := r.reserveCluster(t.Cleanup)
	r.withKindProvider().run(t, "kind", append([]string{"create", "cluster", "--name", c.name, "--image", image}, args...)...)
	c.awaitReady(t)
	return c
}

func (c *kindCluster) context() string      { return "kind-" + c.name }
func (c *kindCluster) controlPlane() string { return c.name + "-control-plane" }
func (c *kindCluster) worker() string       { return c.name + "-worker" }

func (c *kindCluster) awaitReady(t *testing.T) {
	t.Helper()
	c.kubectl(t, "wait", "--for=condition=Ready", "nodes", "--all", "--timeout=5m")
	c.kubectl(t, "wait", "--for=create", "serviceaccount/default", "--timeout=5m")
}

// kubectl runs kubectl, which must succeed, and returns its trimmed output.
func (c *kindCluster) kubectl(t *testing.T, args ...string) string {
	t.Helper()
	return c.run(t, "kubectl", append([]string{"--context", c.context()}, args...)...)
}

// apply applies manifests on the server.
func (c *kindCluster) apply(t *testing.T, manifests string) {
	t.Helper()
	c.input(manifests).run(t, "kubectl", "--context", c.context(), "apply", "--server-side", "-f", "-")
}

// pullOnWorker has the worker's containerd pull an image, which is quicker than a pod.
func (c *kindCluster) pullOnWorker(t *testing.T, image string) {
	t.Helper()
	c.run(t, suite.engine, "exec", c.worker(), "ctr", "--namespace=k8s.io", "images", "pull", "--hosts-dir=/etc/containerd/certs.d", "--local", image)
}

// pod is a pod of one container that runs once.
type pod struct {
	image string
	// policy is IfNotPresent by default.
	policy corev1.PullPolicy
	node   string
	args   []string
}

// podResult is how a pod ended. Without a log, pullError says why.
type podResult struct {
	name, log, imageID, pullError string
}

// runPod runs a pod that must succeed.
func (c *kindCluster) runPod(t *testing.T, p pod) podResult {
	t.Helper()
	got := c.tryPod(t, p)
	if got.pullError != "" {
		t.Fatalf("pulling %s: %s", p.image, got.pullError)
	}
	return got
}

// says fails the test unless a pod of a workload image prints message.
func (c *kindCluster) says(t *testing.T, p pod, message string) podResult {
	t.Helper()
	got := c.runPod(t, p)
	if got.log != message {
		t.Errorf("the pod of %s printed %q, want %q", p.image, got.log, message)
	}
	return got
}

// tryPod runs a pod until it succeeds or its pull fails. The pod stays until the
// test ends.
func (c *kindCluster) tryPod(t *testing.T, p pod) podResult {
	t.Helper()
	got := podResult{name: unique()}
	c.apply(t, string(must(json.Marshal(corev1.Pod{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{Name: got.name},
		Spec: corev1.PodSpec{
			NodeName:      p.node,
			RestartPolicy: corev1.RestartPolicyNever,
			Containers:    []corev1.Container{{Name: "main", Image: p.image, Args: p.args, ImagePullPolicy: cmp.Or(p.policy, corev1.PullIfNotPresent)}},
		},
	}))(t)))
	t.Cleanup(func() {
		// The test may have deleted the cluster.
		c.attempt(t, "kubectl", "--context", c.context(), "delete", "pod", got.name, "--force", "--request-timeout=10s")
	})
	eventually(t, func() error {
		status := decode[corev1.Pod](t, c.kubectl(t, "get", "pod", got.name, "-o", "json")).Status
		for _, container := range status.ContainerStatuses {
			if waiting := container.State.Waiting; waiting != nil && strings.Contains(waiting.Reason, "ImagePull") {
				got.pullError = waiting.Message
				return nil
			}
			if ended := container.State.Terminated; ended != nil {
				got.log, got.imageID = c.kubectl(t, "logs", got.name), container.ImageID
				if ended.ExitCode != 0 {
					t.Fatalf("the pod of %s exited with %d: %s %s", p.image, ended.ExitCode, ended.Message, got.log)
				}
				return nil
			}
		}
		return fmt.Errorf("the pod of %s has not ended: %+v", p.image, status)
	})
	return got
}
