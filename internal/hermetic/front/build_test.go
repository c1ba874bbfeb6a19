package front_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/build"
	"github.com/docker/docker/api/types/container"

	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/fakeengine"
)

// received is a build as the engine got it.
type received struct {
	query url.Values
	body  []byte
}

func (r *rig) receiveBuilds() <-chan received {
	builds := make(chan received, 1)
	r.routes.HandleFunc("POST /v1.41/build", func(_ http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		builds <- received{request.URL.Query(), body}
	})
	return builds
}

func (s *session) build(context []byte, options build.ImageBuildOptions) error {
	answer, err := s.ImageBuild(s.t.Context(), bytes.NewReader(context), options)
	if err != nil {
		return err
	}
	return answer.Body.Close()
}

func pack(files map[string]string) []byte {
	var packed bytes.Buffer
	w := tar.NewWriter(&packed)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		_ = w.WriteHeader(&tar.Header{Name: name, Size: int64(len(files[name]))})
		expect.Must(io.WriteString(w, files[name]))
	}
	w.Close()
	return packed.Bytes()
}

func unpack(packed []byte) map[string]string {
	files := map[string]string{}
	r := tar.NewReader(bytes.NewReader(packed))
	for header, err := r.Next(); err == nil; header, err = r.Next() {
		files[header.Name] = string(expect.Must(io.ReadAll(r)))
	}
	return files
}

func TestABuildFindsItsBasesInTheEngine(t *testing.T) {
	r := newDockerRig(t)
	builds := r.receiveBuilds()
	base, unused, tool := r.upstream.Image("library/base:2"), r.upstream.Image("org/unused:1"), r.upstream.Image("org/tool:1")
	r.fake.AddImage(fakeengine.Image{Tags: []string{"own:1"}})
	plain := pack(map[string]string{
		"a": strings.Repeat("before", 100_000),
		"ci/Image": "# syntax=quay.test/ignored\nARG V=1\nFROM quay.test/org/unused:1\nFROM base:$V AS wanted\n" +
			"COPY --from=quay.test/org/tool:1 / /\nCOPY --from=own:1 / /\nFROM quay.test/org/later\n",
		"z": strings.Repeat("after", 100_000),
	})
	var compressed bytes.Buffer
	w := gzip.NewWriter(&compressed)
	expect.Must(w.Write(plain))
	w.Close()

	s := r.start(false)
	two := "2"
	for _, context := range [][]byte{plain, compressed.Bytes()} {
		expect.OK(t, s.build(context, build.ImageBuildOptions{Dockerfile: "ci/Image", Target: "wanted", BuildArgs: map[string]*string{"V": &two}}))
		if !bytes.Equal((<-builds).body, context) {
			t.Error("the context has changed on its way")
		}
	}
	expect.Equal(t, "the base", r.fake.ImageID("base:2"), idOf(base))
	s.recorded("docker.io/library/base:2 "+digestOf(base), "quay.test/org/unused:1 "+digestOf(unused), "quay.test/org/tool:1 "+digestOf(tool))
}

func TestABaseByDigestGetsADockerfileThatCopyDoesNotSee(t *testing.T) {
	r := newDockerRig(t)
	builds := r.receiveBuilds()
	base := r.upstream.Image("org/app:1")
	text := "FROM " + app + "@" + digestOf(base) + "\n"
	s := r.start(false)
	for own, want := range map[string]string{"": ".dockerignore\n.dockerfile.kreg\n", "bin": "bin\n.dockerfile.kreg\n"} {
		files := map[string]string{"Dockerfile": text}
		if own != "" {
			files[".dockerignore"] = own
		}
		expect.OK(t, s.build(pack(files), build.ImageBuildOptions{PullParent: true}))
		got := <-builds
		files = unpack(got.body)
		from := strings.Fields(files[got.query.Get("dockerfile")])[1]
		expect.Equal(t, "the base", r.fake.ImageID(from), idOf(base))
		expect.Equal(t, "the user's Dockerfile", files["Dockerfile"], text)
		expect.Equal(t, ".dockerignore", files[".dockerignore"], want)
		expect.Equal(t, "pull", got.query.Get("pull"), "")
	}
}

func TestABuildFailsOnABaseThatIsRefused(t *testing.T) {
	s := newDockerRig(t).start(true)
	context := pack(map[string]string{"Dockerfile": "FROM " + app, "z": strings.Repeat("z", 8<<20)})
	expect.Error(t, s.build(context, build.ImageBuildOptions{}), app, "offline")
	s.recorded(app + " refused")
}

func TestTheRunNamesWhatItCannotCover(t *testing.T) {
	r := newDockerRig(t)
	builds := r.receiveBuilds()
	t.Setenv("BUILDX_BUILDER", "elsewhere")
	s := r.start(false)
	expect.OK(t, s.build(nil, build.ImageBuildOptions{RemoteContext: "https://git.test/app.git", Tags: []string{"remote:1"}}))
	<-builds
	expect.OK(t, s.build(pack(map[string]string{"Dockerfile": "FROM a b c d"}), build.ImageBuildOptions{Tags: []string{"odd:1"}}))
	<-builds
	_, _ = s.ContainerExecCreate(t.Context(), "buildx_buildkit_own0", container.ExecOptions{}) // There is no such container.

	expect.Contains(t, s.warnings(), "builder elsewhere", "build of remote:1", "build of odd:1", "builder own0")
	s.recorded("the build of remote:1 live network", "the build of odd:1 live network", "the buildx builder own0 live network")
}
