package cluster

import (
	"strings"
	"testing"

	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/fakeengine"
)

// attachPods attaches the cluster dev, as --pods, --pods=false or neither would.
func (r *rig) attachPods(choice *bool) (Cluster, error) {
	m := *r.Manager
	m.Pods = choice
	return m.Attach(r.t.Context(), "dev")
}

// answerAgent has the agent of a node give its own result for a command.
func (r *rig) answerAgent(node, command string, result func() *fakeengine.Result) {
	r.fake.Edit(node, func(c *fakeengine.Container) {
		c.Exec = func(args []string, _ []byte) *fakeengine.Result {
			if fakeengine.AgentCommand(args) != command {
				return nil
			}
			return result()
		}
	})
}

func TestWiringOfPodsLastsUntilItIsUndone(t *testing.T) {
	r := newRig(t)
	c := r.attachNew("dev", 1, "/src/a")
	worker := func() fakeengine.Container { return r.fake.Container("dev-worker") }
	expect.Equal(t, "wired without the flag", expect.Must(r.PodsWired(t.Context(), c)), false)
	before := worker().Restarts()

	expect.Must(r.attachPods(new(true)))
	expect.Must(r.attachPods(nil))
	expect.OK(t, r.Assign(t.Context(), c, "/src/b"))
	expect.Equal(t, "wired", expect.Must(r.PodsWired(t.Context(), c)), true)
	expect.Contains(t, worker().Files["/etc/kreg-pods/headers"], "Kreg-Cluster: dev\n", "Kreg-Project: /src/b\n")
	expect.Equal(t, "endpoint", worker().Files["/etc/kreg-pods/endpoint"], r.address+"\n")
	expect.Equal(t, "restarts of containerd", worker().Restarts()-before, 1)

	expect.Must(r.attachPods(new(false)))
	expect.Equal(t, "restarts of containerd", worker().Restarts()-before, 2)
	for name := range worker().Files {
		if strings.Contains(name, "kreg-pods") {
			t.Errorf("%s is left", name)
		}
	}
}

func TestPodsThatCannotBeWired(t *testing.T) {
	r := newRig(t)
	r.fake.AddCluster("dev", 1)
	r.answerAgent("dev-worker", "check-pods", func() *fakeengine.Result {
		return &fakeengine.Result{Stderr: "the gateway does not answer\n", Code: 1}
	})
	_, err := r.attachPods(new(true))
	expect.Error(t, err, "node dev-worker", "the gateway does not answer", "--pods=false")

	expect.Must(r.attachPods(nil))
	expect.Contains(t, r.logged(), "the pods on dev-worker do not go through kreg: the gateway does not answer")
}

func TestPodsFromBeforeTheWiringAreNamed(t *testing.T) {
	r := newRig(t)
	r.fake.AddCluster("dev", 1)
	r.answerAgent("dev-worker", "unwired", func() *fakeengine.Result {
		return &fakeengine.Result{Stdout: "olm/catalogd\nkube-system/coredns\nolm/catalogd\ndefault/web\n"}
	})
	c := expect.Must(r.attachPods(new(true)))
	expect.Contains(t, r.logged(), "until they are made again: default/web, olm/catalogd")
	expect.Equal(t, "pods", expect.Must(r.UnwiredPods(t.Context(), c)), []string{"default/web", "kube-system/coredns", "olm/catalogd"})
}

func TestAwaitPodsAsksOnlyNodesThatAreWired(t *testing.T) {
	r := newRig(t)
	c := r.attachNew("dev", 1, "/src/a")
	r.answerAgent("dev-worker", "await", func() *fakeengine.Result {
		return &fakeengine.Result{Stderr: "the unit kreg-pods is not running", Code: 1}
	})
	expect.OK(t, r.AwaitPods(t.Context(), c))
	expect.Must(r.attachPods(new(true)))
	expect.Error(t, r.AwaitPods(t.Context(), c), "node dev-worker: the unit kreg-pods is not running")
	r.refreshAll()
	expect.Contains(t, r.logged(), "the seal of dev-worker may be out of date")
}
