package build

import (
	"archive/tar"
	"bytes"
	"context"
	"debug/elf"
	"encoding/binary"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/docker/docker/api/types/image"
	dockerclient "github.com/docker/docker/client"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	"github.com/kreg-dev/kreg/internal/expect"
	"github.com/kreg-dev/kreg/internal/layer"
	"github.com/kreg-dev/kreg/internal/load"
	"github.com/kreg-dev/kreg/internal/mockregistry"
	"github.com/kreg-dev/kreg/internal/project"
	"github.com/kreg-dev/kreg/internal/retag"
	"github.com/kreg-dev/kreg/internal/testkreg"
)

type fixture struct {
	*testkreg.Kreg
	t    *testing.T
	dir  string
	quay *mockregistry.Server
}

func setUp(t *testing.T, files map[string]string) *fixture {
	f := &fixture{t: t, dir: expect.Files(t, t.TempDir(), files), quay: mockregistry.Start(t, mockregistry.Options{})}
	f.Kreg = testkreg.Start(t, map[string]string{"quay.io": f.quay.URL, "docker.io": f.quay.URL})
	return f
}

func (f *fixture) write(name, content string) {
	expect.Files(f.t, f.dir, map[string]string{name: content})
}

func (f *fixture) try() ([]Result, error) {
	log := expect.Silence()
	b := Builder{
		Client: f.Client, Upstreams: f.Upstreams, Log: log, Project: expect.Must(project.Load(f.dir, os.LookupEnv)),
		Retagger: &retag.Retagger{Client: f.Client, Upstreams: f.Upstreams, Log: log},
		Loader:   &load.Loader{Client: f.Client, Engine: func(context.Context) (load.Engine, error) { return fakeEngine{}, nil }},
	}
	return b.Build(f.t.Context(), nil)
}

// build builds the project's one image, which must need it for just this reason.
func (f *fixture) build(reason string) Result {
	f.t.Helper()
	results, err := f.try()
	if err != nil {
		f.t.Fatal(err)
	}
	if got := strings.Join(results[0].Reasons, "; "); got != reason {
		f.t.Errorf("the reason is %q, want %q", got, reason)
	}
	return results[0]
}

func (f *fixture) get(result Result) *remote.Descriptor {
	return expect.Must(remote.Get(f.Client.Reference(expect.Must(f.Client.Home().Parse(result.Name))), f.Client.Options(f.t.Context())...))
}

// program is the header of a Linux program.
func program(machine elf.Machine) string {
	header := elf.Header64{Ident: [16]byte{0x7f, 'E', 'L', 'F', 2, 1, 1}, Machine: uint16(machine), Version: 1}
	return string(expect.Must(binary.Append(nil, binary.LittleEndian, header)))
}

func baseImage(architecture string) v1.Image {
	config := v1.Config{Env: []string{"PATH=/bin", "MODE=base"}, Cmd: []string{"sh"}, User: "65532"}
	return expect.Must(layer.Image(v1.Platform{OS: "linux", Architecture: architecture}, config, expect.Must(layer.New(layer.File{Path: architecture}))))
}

// A change here changes the digest of users' images.
func TestDigestIsTheSameEverywhere(t *testing.T) {
	f := setUp(t, map[string]string{"kreg.yaml": "images: [{name: a, files: {/etc/: data/f}, env: {B: 2, A: 1}}]", "data/f": "text"})
	built := f.build("it is not in the registry")
	if want := "sha256:a03cea8aeca9b88ee2249f2242c31e52e64db925308f072594480a9da6527e92"; built.Digest != want {
		t.Errorf("got %s", built.Digest)
	}
	if err := validate.Index(expect.Must(f.get(built).ImageIndex())); err != nil {
		t.Error(err)
	}
}

func TestBinaryOnABase(t *testing.T) {
	f := setUp(t, map[string]string{
		"kreg.yaml":   "images: [{name: a, base: quay.io/t/base, binary: bin/manager, env: {MODE: test}}]",
		"bin/manager": program(elf.EM_AARCH64),
	})
	var index v1.ImageIndex = empty.Index
	for _, architecture := range []string{"amd64", "arm64"} {
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: baseImage(architecture), Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: architecture}}})
	}
	expect.Must(0, f.quay.Put("t/base:latest", index))
	img := expect.Must(f.get(f.build("it is not in the registry")).Image())
	if err := validate.Image(img); err != nil {
		t.Error(err)
	}
	file := expect.Must(img.ConfigFile())
	if c := file.Config; file.Architecture != "arm64" || !slices.Equal(c.Entrypoint, []string{"/manager"}) || c.Cmd != nil || c.User != "65532" || !slices.Equal(c.Env, []string{"PATH=/bin", "MODE=test"}) {
		t.Errorf("got %+v", file)
	}
	if n := f.quay.Count("", expect.Must(baseImage("amd64").Digest()).String()); n != 0 {
		t.Error("the other platform was fetched")
	}

	expect.Must(0, f.Client.ResetPulls(t.Context()))
	f.build("")
	if pulls := expect.Must(f.Client.Pulls(t.Context())); len(pulls) != 1 || pulls[0].Name != "quay.io/t/base:latest" || pulls[0].Digest != expect.Must(index.Digest()).String() {
		t.Errorf("a build with nothing to do must still record its base; got %+v", pulls)
	}

	for content, want := range map[string]string{program(elf.EM_S390): "is not for linux/s390x", "\xcf\xfa\xed\xfe": "GOOS=linux"} {
		f.write("bin/manager", content)
		if _, err := f.try(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestFilesLeaveTheBasesDirectoriesAlone(t *testing.T) {
	f := setUp(t, map[string]string{"kreg.yaml": "images: [{name: a, base: quay.io/t/base, files: {/home/app/: f}}]", "f": "x"})
	lower := expect.Must(layer.New(layer.File{Path: "bin", Link: "usr/bin"}, layer.File{Path: "home/app", Dir: true, Keep: &layer.Attributes{Mode: 0o700, UID: 7}}))
	expect.Must(0, f.quay.Put("t/base:latest", expect.Must(layer.Image(v1.Platform{OS: "linux", Architecture: "amd64"}, v1.Config{}, lower))))
	top := expect.Must(expect.Must(f.get(f.build("it is not in the registry")).Image()).Layers())[1]
	entries := tar.NewReader(expect.Must(top.Uncompressed()))
	expect.Must(entries.Next())
	if h := expect.Must(entries.Next()); h.Name != "home/app/" || h.Mode != 0o700 || h.Uid != 7 {
		t.Errorf("got %+v", h)
	}
	f.write("kreg.yaml", "images: [{name: a, base: quay.io/t/base, files: {/bin/f: f}}]")
	if _, err := f.try(); err == nil || !strings.Contains(err.Error(), "put them under /usr/bin") {
		t.Errorf("got %v", err)
	}
}

type fakeEngine struct{}

func (fakeEngine) ImageInspect(context.Context, string, ...dockerclient.ImageInspectOption) (image.InspectResponse, error) {
	return image.InspectResponse{}, nil
}

func (fakeEngine) ImageSave(context.Context, []string, ...dockerclient.ImageSaveOption) (io.ReadCloser, error) {
	var out bytes.Buffer
	return io.NopCloser(&out), tarball.Write(name.MustParseReference("built"), baseImage("amd64"), &out)
}

// fakeDocker puts a docker on PATH that records its arguments and Dockerfile, fails
// if that says so, and then runs the Dockerfile's lines that start with "#!" as
// shell in the context.
func fakeDocker(t *testing.T) (record func() string) {
	if runtime.GOOS == "windows" {
		t.Skip("the fake docker is a shell script")
	}
	dir := t.TempDir()
	script := "#!/bin/sh\nfile=${2#--file=}\n{ printf '%s\\n' \"$@\"; cat \"$file\"; } > \"$0.log\"\ngrep fail \"$file\" && exit 1\n" +
		"for context; do :; done\ncd \"$context\" && sed -n 's/^#!//p' \"$file\" | sh -e\n"
	expect.Must(0, os.WriteFile(filepath.Join(dir, "docker"), []byte(script), 0o755))
	t.Setenv("PATH", dir+string(os.PathListSeparator)+os.Getenv("PATH"))
	t.Setenv("TMPDIR", dir)
	return func() string { return string(expect.Must(os.ReadFile(filepath.Join(dir, "docker.log")))) }
}

func TestDockerfileInputs(t *testing.T) {
	record := fakeDocker(t)
	f := setUp(t, map[string]string{
		"kreg.yaml":         "images:\n- {name: a, context: app, args: {V: '${gomod:x.io/opm}', TEXT: 'a b; $(c)'}, goModules: [x.io/opm]}",
		"go.mod":            "require x.io/opm v1.0.0",
		"app/.dockerignore": "Dockerfile\nlogs\n!logs/keep\n**/*.md\n",
		"app/Dockerfile":    "FROM quay.io/t/base:1\n",
		"app/main":          "1",
	})
	base := f.quay.Image("t/base:1")
	f.build("it is not in the registry")
	for _, want := range []string{"--build-arg=V=v1.0.0\n", "--build-arg=TEXT=a b; $(c)\n", "FROM " + f.Client.Address() + "/quay.io/t/base@" + expect.Must(base.Digest()).String()} {
		if !strings.Contains(record(), want) {
			t.Errorf("want %q in:\n%s", want, record())
		}
	}

	expect.Must(0, os.Chtimes(filepath.Join(f.dir, "app/main"), time.Time{}, time.Unix(1, 0)))
	f.write("app/logs/noise", "x")
	f.write("app/README.md", "x")
	f.build("")

	f.write("app/logs/keep", "x")
	f.build("a file in the context changed")
	f.write("go.mod", "require x.io/opm v1.1.0")
	f.build("argument V changed; module x.io/opm changed from v1.0.0 to v1.1.0")
	f.quay.Image("t/base:2")
	f.write("app/Dockerfile", "FROM quay.io/t/base:2\n")
	good := f.build("app/Dockerfile changed; image quay.io/t/base:2 is new; image quay.io/t/base:1 is no longer used")

	f.write("app/Dockerfile", "FROM scratch\nRUN fail\n")
	if _, err := f.try(); err == nil || !strings.Contains(err.Error(), "  RUN fail") {
		t.Errorf("the error lacks docker's output: %v", err)
	}
	if got := f.get(good).Digest.String(); got != good.Digest {
		t.Errorf("a failed build moved the tag to %s", got)
	}
}

func TestImagesBuildInParallelAfterWhatTheyDependOn(t *testing.T) {
	fakeDocker(t)
	// Neither a nor b can end before the other has begun, nor c begin before they end.
	meet := func(self, other string) string {
		return "FROM scratch\n#!touch ../" + self + ".begun\n" +
			"#!for i in $(seq 300); do [ -f ../" + other + ".begun ] && break; sleep 0.1; done\n" +
			"#!test -f ../" + other + ".begun; touch ../" + self + ".ended\n"
	}
	f := setUp(t, map[string]string{
		"kreg.yaml":    "images: [{name: c, context: c, dependsOn: [a, b]}, {name: a, context: a}, {name: b, context: b}]",
		"a/Dockerfile": meet("a", "b"),
		"b/Dockerfile": meet("b", "a"),
		"c/Dockerfile": "FROM scratch\n#!test -f ../a.ended; test -f ../b.ended\n",
	})
	_, err := f.try()
	expect.OK(t, err)

	f.write("a/file", "new")
	results, err := f.try()
	expect.OK(t, err)
	expect.Equal(t, "b's action", results[1].Action, None)
	expect.Equal(t, "c's reasons", results[2].Reasons, []string{"image a changed"})
}
