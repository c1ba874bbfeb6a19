//go:build e2e

package e2e

import (
	"crypto/rand"
	"os"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	corev1 "k8s.io/api/core/v1"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/image/layer"
	"github.com/kreg-dev/kreg/internal/testing/expect"
)

func TestLoad(t *testing.T) {
	c := shared(t)
	name := unique() + ":dev"
	t.Cleanup(func() { c.kreg(t, "rm", name) })
	c.toEngine(t, name, workload(t, "first"))
	byDigest := c.kreg(t, "load", name)
	c.says(t, pod{image: name, policy: corev1.PullAlways}, "first")
	c.says(t, pod{image: c.host + "/" + name, policy: corev1.PullAlways}, "first")

	// The node has the tag, and would not ask again if it had not been told.
	c.run(t, suite.engine, "rmi", name)
	must(0, must(connectEngine())(t).LoadImage(t.Context(), name, workload(t, "rebuilt")))(t)
	rebuilt := c.try(t, "load", name, "--verbose")
	t.Log(rebuilt.stderr)
	if strings.Contains(rebuilt.stderr, "changes from") {
		t.Error("an image that no registry has seen has no digest to change")
	}
	c.says(t, pod{image: name}, "rebuilt")
	c.says(t, pod{image: byDigest, node: c.controlPlane()}, "first")

	// An empty registry gets the same digest whichever way the image is read.
	c.run(t, suite.engine, "save", "-o", "saved.tar", name)
	for _, source := range []string{name, "saved.tar"} {
		fresh := newRig(t).in(c.dir).with("KREG_ALWAYS_SAVE=1")
		args := []string{"load", source}
		if onPodman() {
			args = append(args, "--tag", name) // It saves a name that has no registry under localhost.
		}
		if got := fresh.kreg(t, args...); got != strings.TrimSpace(rebuilt.stdout) {
			t.Errorf("loading %s gave %s, want %s", source, got, rebuilt.stdout)
		}
	}
}

func TestLoadOfARebuildGoesByTheEnginesPush(t *testing.T) {
	digestsAll := must(must(connectEngine())(t).DigestsLocalImages(t.Context()))(t)
	if isClassicStore := !digestsAll; isClassicStore && os.Geteuid() == 0 {
		t.Skip("root reads this engine's files, so run it as another user")
	}
	c := shared(t)
	name := "example.test/" + unique() + ":dev"
	t.Cleanup(func() { c.kreg(t, "rm", name) })
	random := make([]byte, 24<<20)
	_, _ = rand.Read(random) // It never fails.
	padding := must(layer.New(layer.File{Path: "/padding", Data: random}))(t)
	build := func(message string) v1.Image { return must(mutate.AppendLayers(workload(t, message), padding))(t) }
	c.toEngine(t, name, build("first"))
	c.kreg(t, "load", name)
	c.says(t, pod{image: name}, "first")

	c.run(t, suite.engine, "rmi", name)
	must(0, must(connectEngine())(t).LoadImage(t.Context(), name, build("rebuilt")))(t)
	expect.Contains(t, c.try(t, "load", name, "--verbose").stderr, "the engine pushed the new layers")
	c.says(t, pod{image: name}, "rebuilt")
	seen := c.run(t, suite.engine, "image", "inspect", name) + c.kreg(t, "images") + c.kreg(t, "report")
	if strings.Contains(seen, api.LoadRepository) {
		t.Errorf("the temporary name is left in:\n%s", seen)
	}
}

func TestLoadSaysWhichPlatformsAreAmiss(t *testing.T) {
	r := newRig(t)
	r.write(t, "Dockerfile", "FROM scratch\nCOPY Dockerfile /\n")
	build := func(platform string) string {
		name := "localhost/" + unique() + ":1"
		t.Cleanup(func() { r.quietly(suite.engine, "rmi", name) })
		r.run(t, "env", "PATH="+r.builderPath(t), "DOCKER_BUILDKIT=1",
			suite.engine, "build", "--platform", platform, "--tag", name, ".")
		return name
	}
	foreign := build("linux/s390x")
	expect.Contains(t, r.try(t, "load", foreign).stderr, "is for linux/s390x, and the nodes run")
	if !onPodman() {
		return
	}

	native := must(connectEngine())(t).Platform.String()
	images := []string{"containers-storage:" + build(native), "containers-storage:" + foreign}
	list := "localhost/" + unique() + ":1"
	r.run(t, "podman", append([]string{"manifest", "create", list}, images...)...)
	t.Cleanup(func() { r.quietly("podman", "manifest", "rm", list) })
	warning := r.try(t, "load", list).stderr
	expect.Contains(t, warning, "only "+native, "to load linux/s390x too")
	r.run(t, "sh", "-c", strings.Split(warning, "`")[1])
	stored := must(client.Local(r.port).Stored(strings.TrimSuffix(list, ":1")).Manifest(t.Context(), "1"))(t)
	expect.Equal(t, "the platforms after the advice", len(stored.Manifests), 2)
}
