//go:build e2e

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kreg-dev/kreg/internal/testing/expect"
)

func TestBuildDockerfile(t *testing.T) {
	c := shared(t)
	quay := c.mapUpstream(t, "quay.io")
	base := workload(t, "base")
	quay.put(t, "fixtures/base:1", base)
	c.kreg(t, "report", "--reset")
	t.Cleanup(func() { c.removeBuilds(t) })
	name := c.host + "/" + unique() + ":1"
	c.write(t, "kreg.yaml", "images: [{name: '"+name+"', context: app, target: final, args: {TAG: '1'}}]")
	c.write(t, "app/Dockerfile", "ARG TAG\r\nFROM quay.io/fixtures/base:$TAG AS final\r\nCOPY message /\r\nFROM unused.invalid/stage\r\n")

	for message, builder := range c.builders(t) {
		c.write(t, "app/message", message)
		built := builder.kreg(t, "build")
		c.says(t, pod{image: name}, message)
		again := builder.try(t, "build")
		expect.Contains(t, again.stderr+again.stdout, "is up to date", built)
	}

	c.kreg(t, "lock")
	lock := string(must(os.ReadFile(filepath.Join(c.dir, "kreg.lock")))(t))
	if expect.Contains(t, lock, "quay.io/fixtures/base:1@"+digestOf(t, base)); strings.Count(lock, "fixtures/base") != 1 {
		t.Errorf("the base is pinned more than once:\n%s", lock)
	}
}

// builders returns a rig for each builder that the engine has, by its name.
func (r *rig) builders(t *testing.T) map[string]*rig {
	t.Helper()
	if onPodman() {
		return map[string]*rig{"buildah": r}
	}
	r = r.with("PATH=" + r.builderPath(t))
	return map[string]*rig{
		"classic":  r.with("DOCKER_BUILDKIT=0"),
		"BuildKit": r.with("DOCKER_BUILDKIT=1"),
		// kreg leaves alone any builder but the engine's own, so this one need not exist.
		"another builder": r.with("DOCKER_BUILDKIT=1", "BUILDX_BUILDER=elsewhere"),
	}
}

// builderPath returns a PATH on which the engine's command line has all its builders.
func (r *rig) builderPath(t *testing.T) string {
	t.Helper()
	if onPodman() {
		return os.Getenv("PATH")
	}
	return r.buildKitClient(t) + string(os.PathListSeparator) + os.Getenv("PATH")
}

// buildKitClient returns the first folder on PATH whose docker can use BuildKit.
// From version 23 that takes the buildx plugin.
func (r *rig) buildKitClient(t *testing.T) string {
	t.Helper()
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		if docker, err := exec.LookPath(filepath.Join(dir, "docker")); err == nil &&
			strings.Contains(r.with("DOCKER_BUILDKIT=1").attempt(t, docker, "build", "--help").stdout, "--secret") {
			return dir
		}
	}
	expect.Lacking(t, "no docker on PATH has buildx")
	return ""
}

// removeBuilds removes what kreg build left in the engine for this registry.
func (r *rig) removeBuilds(t *testing.T) {
	t.Helper()
	for _, image := range strings.Fields(r.run(t, suite.engine, "images", "--format", "{{.Repository}}:{{.Tag}}")) {
		if strings.HasPrefix(image, "localhost/kreg-build-"+strings.TrimPrefix(r.host, "localhost:")+":") {
			r.attempt(t, suite.engine, "rmi", image)
		}
	}
}
