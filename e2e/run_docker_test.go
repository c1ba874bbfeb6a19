//go:build e2e

package e2e

import (
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/mockregistry"
)

// dockerSuite prints the message of each image that it runs. Its second build is on its first.
const dockerSuite = `set -e
run() { $ENGINE run --rm --network none "$@"; }
run $HOST/t/tag:1
run $BY_DIGEST
$ENGINE image inspect --format '{{index .RepoDigests 0}}' $HOST/t/tag:1
$ENGINE tag $BY_DIGEST $HOST/own/tagged:1
$ENGINE save --output saved.tar $BY_DIGEST
rm saved.tar
DOCKER_BUILDKIT=0 $ENGINE build --quiet --tag $HOST/own/first:1 first >&2
DOCKER_BUILDKIT=1 $ENGINE build --quiet --tag $HOST/own/second:1 second >&2
run $HOST/own/first:1
run $HOST/own/second:1
`

func TestRunDockerCommandsRecordAndReplay(t *testing.T) {
	r := newRig(t)
	// The run's own process fetches what the engine is given, so loopback will do.
	registry := mockregistry.New(mockregistry.Options{})
	upstream := httptest.NewServer(registry)
	defer upstream.Close()
	host := unique() + ".test"
	images := map[string]v1.Image{}
	for _, name := range []string{"tag", "digest", "base", "copied"} {
		images[name] = workload(t, name)
		expect.OK(t, registry.Put("t/"+name+":1", images[name]))
	}
	byDigest := func(name string) string { return host + "/t/" + name + "@" + digestOf(t, images[name]) }
	r.write(t, "kreg.yaml", fmt.Sprintf("upstreams:\n  %s: %s\n", host, upstream.URL))
	r.write(t, "first/Dockerfile", "FROM "+byDigest("base")+"\nLABEL built=first\n")
	r.write(t, "second/Dockerfile", fmt.Sprintf("FROM %s/own/first:1\nCOPY --from=%[1]s/t/copied:1 /message /message\n", host))
	r.write(t, "suite.sh", dockerSuite)
	r = r.with("ENGINE="+suite.engine, "HOST="+host, "BY_DIGEST="+byDigest("digest"), "BUILDX_BUILDER=default")
	r = r.with("PATH=" + r.builderPath(t))
	t.Cleanup(func() { r.removeImagesOf(t, host) })
	r.kreg(t, "up", "--runtime", "process")

	want := strings.Join([]string{"tag", "digest", byDigest("tag"), "base", "copied"}, "\n")
	expect.Equal(t, "the suite's output", r.kreg(t, "run", "sh", "suite.sh"), want)
	r.kreg(t, "lock")
	lockPath := filepath.Join(r.dir, "kreg.lock")
	lock := string(must(os.ReadFile(lockPath))(t))
	expect.Contains(t, lock, "/t/tag:1@"+digestOf(t, images["tag"]), "/t/copied:1@", byDigest("digest"), byDigest("base"))
	expect.Equal(t, "the number of pins", strings.Count(lock, host), len(images))

	t.Log("a warm engine")
	expect.OK(t, os.Remove(lockPath))
	r.kreg(t, "report", "--reset")
	r.kreg(t, "run", "sh", "suite.sh")
	r.kreg(t, "lock")
	expect.Equal(t, "the second lock", string(must(os.ReadFile(lockPath))(t)), lock)

	t.Log("offline, on an engine that has only another image under a pinned tag")
	upstream.Close()
	r.removeImagesOf(t, host)
	expect.OK(t, must(connectEngine())(t).LoadImage(t.Context(), host+"/t/tag:1", workload(t, "another")))
	expect.Equal(t, "the suite's output", r.kreg(t, "run", "--offline", "sh", "suite.sh"), want)
	refused := r.fails(t, "run", "--offline", "sh", "-c", "$ENGINE pull $HOST/t/new:1; $ENGINE push $HOST/own/first:1; true")
	expect.Contains(t, refused, "refused offline:\n  "+host+"/own/first:1", "\n  "+host+"/t/new:1")
}

// removeImagesOf removes the engine's images that are named after a registry.
func (r *rig) removeImagesOf(t *testing.T, host string) {
	t.Helper()
	args := []string{"rmi"}
	for _, name := range strings.Fields(r.run(t, suite.engine, "images", "--format", "{{.Repository}}:{{.Tag}}")) {
		if strings.HasPrefix(name, host+"/") && !strings.HasSuffix(name, ":<none>") {
			args = append(args, name)
		}
	}
	if len(args) > 1 {
		r.run(t, suite.engine, args...)
	}
}
