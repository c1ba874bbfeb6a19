//go:build e2e

package e2e

import (
	"fmt"
	"testing"

	"github.com/kreg-dev/kreg/internal/host/selfimage"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/mockregistry"
)

// startService builds the Dockerfile around a binary, runs it as a CI system runs
// a service, and returns a rig that uses it.
func startService(t *testing.T, r *rig, binary, base string, flags ...string) *rig {
	t.Helper()
	name := unique()
	image := "localhost/" + name + ":1"
	r.run(t, "cp", repoPath(t, "Dockerfile"), repoPath(t, ".dockerignore"), repoPath(t, "LICENSE"), ".")
	r.run(t, "mkdir", "-p", "bin/linux")
	r.run(t, "cp", binary, "bin/linux/kreg")
	// podman's own format has no health check.
	r.with("BUILDAH_FORMAT=docker").run(t, suite.engine, "build", "--build-arg", "BASE="+base, "--tag", image, ".")
	t.Cleanup(func() { r.quietly(suite.engine, "rmi", image) })

	t.Cleanup(func() { r.quietly(suite.engine, "rm", "--force", "--volumes", name) })
	args := []string{"run", "-d", "--name", name, "--health-interval=1s", "-e", "KREG_ADDR=:8080", "-p", fmt.Sprintf("127.0.0.1:%d:8080", r.port)}
	r.run(t, suite.engine, append(append(args, flags...), image)...)
	eventually(t, func() error {
		if onPodman() {
			r.quietly("podman", "healthcheck", "run", name) // Only systemd would run it otherwise.
		}
		switch state := r.run(t, suite.engine, "inspect", "-f", "{{.State.Status}} {{.State.Health.Status}}", name); state {
		case "running healthy":
			return nil
		case "running starting":
			return fmt.Errorf("the service is %s", state)
		default:
			t.Fatalf("the service is %s: %+v", state, r.attempt(t, suite.engine, "logs", name))
			return nil
		}
	})
	if got := r.attempt(t, suite.engine, "exec", "-e", "KREG_ADDR=:8081", name, "/kreg", "__health"); got.code != 1 {
		t.Errorf("with nothing listening, the health check gave %+v", got)
	}
	return r.with("KREG_REGISTRY=" + r.host)
}

// libraries returns a base image with the C library, which the kreg under test may need.
func libraries(t *testing.T, r *rig) string {
	t.Helper()
	tag := "localhost/" + unique() + ":1"
	binary := must(selfimage.Open(suite.kreg, must(connectEngine())(t).Platform.Architecture))(t)
	r.toEngine(t, tag, must(binary.Image(t.Context()))(t))
	return tag
}

func TestServiceImage(t *testing.T) {
	r := newRig(t)
	quay := r.startUpstream(t, mockregistry.Options{})
	quay.put(t, "t/app:1", workload(t, "through the service"))
	service := startService(t, r, suite.kreg, libraries(t, r), "-e", "KREG_UPSTREAM=quay.io="+quay.url)
	push(t, r.host+"/app:1", workload(t, "pushed"))
	expect.Contains(t, service.kreg(t, "status"), "started by something else", quay.url)
	expect.Contains(t, r.run(t, suite.testprog, "get", "http://"+r.host), "200 OK", "docker pull "+r.host+"/app:1")

	t.Run("a cluster reaches it", func(t *testing.T) {
		full(t)
		c := service.createCluster(t)
		c.says(t, pod{image: r.host + "/app:1"}, "pushed")
		c.says(t, pod{image: "quay.io/t/app:1"}, "through the service")
	})
}
