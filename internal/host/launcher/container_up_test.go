package launcher

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/container"

	"github.com/kreg-dev/kreg/internal/host/engine"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/fakeengine"
)

// engineRig is a rig on a fake engine.
type engineRig struct {
	*rig
	fake   *fakeengine.Engine
	engine *engine.Engine
	name   string
}

func newEngineRig(t *testing.T, flavor fakeengine.Flavor) engineRig {
	fakeengine.SkipSelfBuild(t)
	fake := fakeengine.Start(t, flavor)
	client := fake.Use()
	r := newRig(t)
	return engineRig{rig: r, fake: fake, engine: client, name: r.Home.ContainerName()}
}

func (r engineRig) id() string { return r.fake.Container(r.name).ID }

// pretendBuild makes the container look as if another kreg had made it.
func (r engineRig) pretendBuild(other build) (image string) {
	image = ownImagePrefix + other.ID
	id := r.fake.AddImage(fakeengine.Image{Tags: []string{image}})
	r.fake.Edit(r.name, func(c *fakeengine.Container) {
		c.Config.Image, c.ImageID = image, id
		c.Config.Labels[specLabel] = string(expect.Must(json.Marshal(spec{Build: other, Image: image})))
	})
	return image
}

func TestContainerLifecycle(t *testing.T) {
	for _, flavor := range fakeengine.Flavors() {
		t.Run(string(flavor), func(t *testing.T) {
			r := newEngineRig(t, flavor)
			want := Info{Runtime: Container, Container: r.name, Volume: r.name + "-data"}
			expect.Equal(t, "up", r.up(Options{}), want)
			expect.Equal(t, "Inspect", expect.Must(r.Inspect(t.Context())), want)
			r.push("app:1")
			var log strings.Builder
			expect.OK(t, r.Logs(t.Context(), &log, false))
			expect.Contains(t, log.String(), "listens on")

			expect.Equal(t, "found", r.down(false), true)
			expect.Equal(t, "Inspect", expect.Must(r.Inspect(t.Context())), Info{})
			r.up(Options{})
			expect.Equal(t, "holds the image", r.holds("app:1"), true)
			expect.Equal(t, "images loaded", len(r.fake.Requests("/images/load")), 1)
			r.down(true)
			expect.Equal(t, "containers and volumes", len(r.fake.Containers())+len(r.fake.Volumes()), 0)
		})
	}
}

func TestUpRepairsTheContainerInPlace(t *testing.T) {
	r := newEngineRig(t, fakeengine.Docker)
	r.up(Options{})
	id := r.id()
	for what, damage := range map[string]func(){
		"nothing":      func() {},
		"stopped":      func() { r.fake.Stop(r.name) },
		"paused":       func() { r.fake.Edit(r.name, func(c *fakeengine.Container) { c.State = container.StatePaused }) },
		"disconnected": func() { r.fake.Edit(r.name, func(c *fakeengine.Container) { c.Networks = nil }) },
		"damaged file": func() { expect.OK(t, os.WriteFile(r.recordPath(), []byte("{"), 0o644)) },
		"no state":     func() { expect.OK(t, os.RemoveAll(string(r.State))) },
	} {
		damage()
		r.up(Options{})
		c := r.fake.Container(r.name)
		expect.Equal(t, what, fmt.Sprint(c.ID == id, " ", c.State, " ", c.Networks), "true running [kind]")
		expect.Equal(t, "the recorded runtime", expect.Must(r.load()).Last, Container)
	}
}

func TestContainerWhoseDataWasDeletedWorksAfterUp(t *testing.T) {
	r := newEngineRig(t, fakeengine.Docker)
	dir := filepath.Join(t.TempDir(), "data")
	r.up(Options{DataDir: dir})
	expect.Equal(t, "the user", r.fake.Container(r.name).Config.User, fmt.Sprintf("%d:%d", os.Getuid(), os.Getgid()))
	expect.OK(t, os.RemoveAll(dir))
	expect.Equal(t, "the data directory", r.up(Options{}).DataDir, dir)
	r.push("app:1")
	expect.Equal(t, "holds a new image", r.holds("app:1"), true)
}

func TestContainerThatRunsButDoesNotAnswerIsReplaced(t *testing.T) {
	r := newEngineRig(t, fakeengine.Docker)
	r.up(Options{})
	r.push("app:1")
	r.fake.Stop(r.name)
	r.fake.Edit(r.name, func(c *fakeengine.Container) { c.State = container.StateRunning })
	r.up(Options{})
	expect.Contains(t, r.logged(), "runs but does not work")
	expect.Equal(t, "holds the image", r.holds("app:1"), true)
}

func TestOnlyANewerKregReplacesTheContainer(t *testing.T) {
	r := newEngineRig(t, fakeengine.Docker)
	r.up(Options{})
	r.push("app:1")
	id := r.id()
	older := r.pretendBuild(build{ID: "older"})
	r.up(Options{})
	expect.Equal(t, "kept the older container", r.id() == id, false)
	expect.Equal(t, "the older image", r.fake.ImageID(older), "")
	expect.Equal(t, "containers", r.fake.Containers(), []string{r.name})
	expect.Equal(t, "holds the image", r.holds("app:1"), true)

	newer := r.pretendBuild(build{ID: "newer", Modified: ownBuild().Modified.AddDate(100, 0, 0)})
	t.Setenv("HTTPS_PROXY", "http://proxy.test:3128")
	r.up(Options{})
	c := r.fake.Container(r.name)
	expect.Equal(t, "the image", c.Config.Image, newer)
	expect.Equal(t, "the environment", c.Config.Env, []string{"HTTPS_PROXY=http://proxy.test:3128"})
}

func TestFailedReplacementBringsTheOldContainerBack(t *testing.T) {
	r := newEngineRig(t, fakeengine.Docker)
	r.up(Options{})
	r.push("app:1")
	id := r.id()
	r.fake.Fail("POST /containers/create", "no space left")
	_, err := r.Up(t.Context(), Options{DataDir: t.TempDir()})
	expect.Error(t, err, "no space left")
	expect.Equal(t, "the container", r.id(), id)
	expect.Equal(t, "holds the image", r.holds("app:1"), true)
	expect.Equal(t, "the recorded data directory", expect.Must(r.load()).DataDir, "")
}

func TestFailedStartLeavesNothing(t *testing.T) {
	r := newEngineRig(t, fakeengine.Docker)
	var listener net.Listener
	r.fake.Before("POST /containers/.*/start", func() { listener = expect.Must(net.Listen("tcp", r.Client().Address())) })
	_, err := r.Up(t.Context(), Options{})
	expect.Error(t, err, fmt.Sprintf("port %d is not free", r.Home.Port), "--port")
	expect.Equal(t, "containers and volumes", len(r.fake.Containers())+len(r.fake.Volumes()), 0)
	listener.Close()

	refusal := errors.New("refused")
	_, err = r.Up(t.Context(), Options{Check: func(Runtime) error { return refusal }})
	expect.Error(t, err, "refused")
	expect.Equal(t, "containers", len(r.fake.Containers()), 0)
}

func TestAnothersContainerIsLeftAlone(t *testing.T) {
	r := newEngineRig(t, fakeengine.Docker)
	r.fake.Add(fakeengine.Container{Name: r.name})
	_, err := r.Up(t.Context(), Options{})
	expect.Error(t, err, "not made by `kreg up`")
	_, err = r.Down(t.Context(), true)
	expect.Error(t, err, "not made by `kreg up`")
	expect.Equal(t, "its state", r.fake.Container(r.name).State, container.StateRunning)
}

func TestEngineThatIsDownIsNotNoEngine(t *testing.T) {
	r := newEngineRig(t, fakeengine.Docker)
	r.up(Options{})
	r.fake.Stop(r.name)
	r.fake.Fail("/version", "out of order")
	_, err := r.Up(t.Context(), Options{})
	expect.Error(t, err, "out of order", "--runtime process")
	_, err = r.Down(t.Context(), true)
	expect.Error(t, err, "the registry is a container", "out of order")
}

func TestImagesMoveFromAProcessIntoTheContainer(t *testing.T) {
	r := newEngineRig(t, fakeengine.Docker)
	r.up(Options{Runtime: Process})
	r.push("app:1")
	restore := r.fake.Fail("PUT /containers/.*/archive", "no space left")
	_, err := r.Up(t.Context(), Options{ForCluster: true})
	expect.Error(t, err, "copying the images", "no space left")
	expect.Equal(t, "the process holds the image", r.holds("app:1"), true)

	restore()
	expect.Equal(t, "the runtime", r.up(Options{ForCluster: true}).Runtime, Container)
	expect.Equal(t, "the container holds the image", r.holds("app:1"), true)
	r.up(Options{Runtime: Process})
	expect.Contains(t, r.logged(), "stay in the volume "+r.name+"-data")
}

func TestLoopbackProxyIsLeftOut(t *testing.T) {
	r := newEngineRig(t, fakeengine.Docker)
	t.Setenv("http_proxy", "127.0.0.1:3128")
	t.Setenv("NO_PROXY", "corp.test")
	r.up(Options{})
	expect.Equal(t, "variables", len(r.fake.Container(r.name).Config.Env), 0)
	expect.Contains(t, r.logged(), "HTTP_PROXY is on this machine's loopback")
}

func TestUpSurvivesAPurgeOnAnotherPort(t *testing.T) {
	r := newEngineRig(t, fakeengine.Docker)
	r.fake.Before("POST /containers/create", func() { r.fake.RemoveImage(r.fake.Tags()[0]) })
	r.up(Options{})
	expect.Equal(t, "images loaded", len(r.fake.Requests("/images/load")), 2)
}

func TestPurgeImagesRemovesOnlyWhatKregMadeAndNothingUses(t *testing.T) {
	for _, flavor := range fakeengine.Flavors() {
		t.Run(string(flavor), func(t *testing.T) {
			r := newEngineRig(t, flavor)
			loaded := func(repository string) string { return "quay.io/" + repository + ":kreg-" + strings.Repeat("a", 32) }
			ownBuild := fmt.Sprintf("localhost/kreg-build-%d:1", r.Home.Port)
			for _, tags := range [][]string{
				{ownImagePrefix + "1"}, {ownBuild}, {loaded("idle")}, {loaded("busy"), "quay.io/busy:1"},
				{loaded("envoy"), "quay.io/envoy:1"}, {"localhost/kreg-build-1:1"}, {"quay.io/mine:kreg-1"},
			} {
				r.fake.AddImage(fakeengine.Image{Tags: tags, Size: 7})
			}
			r.fake.Add(fakeengine.Container{Name: "node", State: container.StateExited, Config: container.Config{Image: loaded("busy")}})
			r.fake.Add(fakeengine.Container{Name: "kreg-1", Config: container.Config{Labels: map[string]string{specLabel: "{}"}}})
			expect.Equal(t, "beside another registry", expect.Must(r.PurgeImages(t.Context(), r.engine)), []EngineImage{
				{ownBuild, 7, ""},
				{ownImagePrefix + "1", 7, ""},
				{loaded("busy"), 7, "the container node uses it"},
				{loaded("envoy"), 7, "the registry kreg-1 shares it"},
				{loaded("idle"), 7, "the registry kreg-1 shares it"},
			})
			r.fake.Remove("kreg-1")
			expect.Equal(t, "alone", expect.Must(r.PurgeImages(t.Context(), r.engine)), []EngineImage{
				{loaded("busy"), 7, "the container node uses it"},
				{loaded("envoy"), 7, "it is also tagged quay.io/envoy:1"},
				{loaded("idle"), 7, ""},
			})
			expect.Equal(t, "tags", r.fake.Tags(), []string{
				"localhost/kreg-build-1:1", "quay.io/busy:1", loaded("busy"), "quay.io/envoy:1", "quay.io/mine:kreg-1",
			})
		})
	}
}
