//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	corev1 "k8s.io/api/core/v1"

	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/mockregistry"
)

// TestHermeticRun follows docs/hermetic-tests.md.
func TestHermeticRun(t *testing.T) {
	r := newRig(t)
	quay, hub := r.startUpstream(t, mockregistry.Options{}), r.startUpstream(t, mockregistry.Options{})
	native := must(connectEngine())(t).Platform
	index := mutate.AppendManifests(empty.Index,
		mutate.IndexAddendum{Add: workload(t, "another platform"), Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: "s390x"}}},
		mutate.IndexAddendum{Add: workload(t, "app"), Descriptor: v1.Descriptor{Platform: &native}})
	tool := workload(t, "tool")
	quay.put(t, "t/app:1", index)
	quay.put(t, "t/unlocked:1", workload(t, "unlocked"))
	hub.put(t, "library/tool:latest", tool)
	locked := map[string]struct{ message, digest string }{
		"quay.io/t/app:1":               {"app", must(index.Digest())(t).String()},
		"docker.io/library/tool:latest": {"tool", digestOf(t, tool)},
	}
	runPods := func(c *kindCluster) {
		for image, want := range locked {
			expect.Contains(t, c.says(t, pod{image: image, policy: corev1.PullAlways}, want.message).imageID, want.digest)
		}
	}
	r.write(t, "kreg.yaml", fmt.Sprintf("version: 1\nupstreams:\n  quay.io: %s\n  docker.io: %s\n", quay.url, hub.url))

	first := r.createCluster(t)
	runPods(first)
	expect.Contains(t, r.fails(t, "report", "--check", "--cluster", first.name), "quay.io/t/app:1 came from the network")
	r.kreg(t, "lock")
	path := filepath.Join(r.dir, "kreg.lock")
	lock := string(must(os.ReadFile(path))(t))
	for image, want := range locked {
		expect.Contains(t, lock, image+"@"+want.digest)
	}
	if n := strings.Count(lock, "@sha256:"); n != len(locked) {
		t.Errorf("the lock has more than the pods' images:\n%s", lock)
	}

	// With no record, the pods alone say what is used.
	r.kreg(t, "report", "--reset")
	r.write(t, "kreg.lock", "version: 1\n")
	if fromPods := r.kreg(t, "lock"); strings.Count(fromPods, "added") != len(locked) {
		t.Errorf("from the pods:\n%s", fromPods)
	}
	r.write(t, "kreg.lock", lock)
	r.kreg(t, "export", "images.tar")

	quay.put(t, "t/app:1", workload(t, "moved"))
	hub.put(t, "library/tool:latest", workload(t, "moved"))
	quay.stop(t)
	hub.stop(t)
	first.delete(t)
	r.kreg(t, "down", "--purge")
	expect.Contains(t, r.fails(t, "up", "--offline"), "quay.io/t/app:1", "docker.io/library/tool:latest")
	r.kreg(t, "up", "--online")
	r.kreg(t, "import", "images.tar")
	r.kreg(t, "up", "--offline")

	second := r.createCluster(t)
	runPods(second)
	r.kreg(t, "report", "--check")
	r.kreg(t, "lock", "--check")
	expect.Contains(t, second.tryPod(t, pod{image: "quay.io/t/unlocked:1"}).pullError, "not found")
	expect.Contains(t, r.fails(t, "report", "--check"), "Refused offline: quay.io/t/unlocked:1")
}

func TestPullFromAContainerWhileOffline(t *testing.T) {
	r := newRig(t)
	quay := r.startUpstream(t, mockregistry.Options{Token: true, Username: "me", Password: "hunter2"})
	login := remote.WithAuth(&authn.Basic{Username: "me", Password: "hunter2"})
	direct, relayed := workload(t, "direct"), workload(t, "relayed")
	quay.put(t, "t/app:direct", direct, login)
	quay.put(t, "t/app:relayed", relayed, login)
	const config = "version: 1\nupstreams:\n  quay.io: {url: %q, usernameEnv: QUAY_USER, passwordEnv: QUAY_PASSWORD}\n"
	r.write(t, "kreg.yaml", fmt.Sprintf(config, quay.url))
	r = r.with("QUAY_USER=me", "QUAY_PASSWORD=hunter2")
	r.kreg(t, "up", "--offline")
	expect.Contains(t, r.kreg(t, "pull", "quay.io/t/app:direct"), digestOf(t, direct))

	// The engine's DNS answers to this name too, which this machine cannot turn
	// into an address. So it is relayed, as every container is on Docker Desktop.
	relayURL := "http://" + quay.name + containerDomain() + ":5000"
	r.write(t, "kreg.yaml", fmt.Sprintf(config, relayURL))
	r.kreg(t, "up")
	expect.Contains(t, r.kreg(t, "pull", "quay.io/t/app:relayed"), digestOf(t, relayed))

	r.kreg(t, "lock")
	r.kreg(t, "export", "images.tar")
	for what, text := range map[string]string{
		"docker inspect": r.run(t, suite.engine, "inspect", r.container),
		"the log":        r.kreg(t, "logs"),
		"the export":     string(must(os.ReadFile(filepath.Join(r.dir, "images.tar")))(t)),
	} {
		if strings.Contains(text, "hunter2") {
			t.Errorf("%s holds the password", what)
		}
	}
}

func TestNodeImageThroughKreg(t *testing.T) {
	full(t)
	// A second kreg is the upstream, since the image is too large for a mock's memory.
	upstream, r := newRig(t), newRig(t)
	_, digest, _ := strings.Cut(upstream.kreg(t, "load", suite.nodeImage, "--tag", upstream.host+"/t/node:1"), "@")
	image, loaded := "ghcr.io/t/node:1@"+digest, "ghcr.io/t/node:kreg-"+digest[len("sha256:"):][:32]
	t.Cleanup(func() { r.attempt(t, suite.engine, "rmi", loaded) })

	r.kreg(t, "up", "--offline", "--upstream", fmt.Sprintf("ghcr.io=http://%s:%d", upstream.container, upstream.port))
	c := r.reserveCluster(t.Cleanup)
	expect.Contains(t, r.fails(t, "cluster", "create", "--name", c.name, "--image", image), "`kreg pull "+image+"`", "`kreg lock`")
	r.kreg(t, "pull", image)
	upstream.kreg(t, "down", "--purge")
	r.kreg(t, "report", "--reset")

	r.kreg(t, "cluster", "create", "--name", c.name, "--image", image)
	expect.Contains(t, r.run(t, suite.engine, "inspect", "--format", "{{.Config.Image}}", c.controlPlane()), loaded)
	r.kreg(t, "report", "--check")

	// With no record, the nodes say which image they run.
	r.kreg(t, "report", "--reset")
	expect.Contains(t, r.kreg(t, "lock", "--cluster", c.name), "ghcr.io/t/node@"+digest)
	r.kreg(t, "lock", "--tidy", "--check")
}
