package engine_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/random"

	"github.com/kreg-dev/kreg/internal/host/engine"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/fakeengine"
)

func TestEngineSaysWhatItIs(t *testing.T) {
	for flavor, want := range map[fakeengine.Flavor]string{
		fakeengine.Docker:           "docker, podman false, containerd store false",
		fakeengine.DockerContainerd: "docker, podman false, containerd store true",
		fakeengine.Podman:           "podman, podman true, containerd store false",
	} {
		e := fakeengine.Start(t, flavor).Use()
		store := expect.Must(e.ContainerdStore(t.Context()))
		expect.Equal(t, string(flavor), fmt.Sprintf("%s, podman %v, containerd store %v", e.Program(), e.Podman, store), want)
		expect.OK(t, e.EnsureKindNetwork(t.Context()))
	}
}

func TestEngineThatFailsIsNotNone(t *testing.T) {
	fake := fakeengine.Start(t, fakeengine.Docker)
	fake.Use()
	fake.Fail("/version", "out of order")
	_, err := engine.Connect(t.Context())
	expect.Error(t, err, "out of order", "DOCKER_HOST")
	expect.Equal(t, "is ErrNone", errors.Is(err, engine.ErrNone), false)
}

func TestExec(t *testing.T) {
	fake := fakeengine.Start(t, fakeengine.Docker)
	fake.Add(fakeengine.Container{Name: "box", Exec: func(command []string, stdin []byte) *fakeengine.Result {
		return map[string]*fakeengine.Result{
			"cat":   {Stdout: string(stdin), Stderr: "noise"},
			"false": {Stderr: "it went wrong\n", Code: 3},
		}[command[0]]
	}})
	e := fake.Use()
	expect.Equal(t, "output", string(expect.Must(e.Exec(t.Context(), "box", []byte("in"), "cat"))), "in")
	_, err := e.Exec(t.Context(), "box", nil, "false")
	expect.Error(t, err, "false exited with 3: it went wrong")
	_, err = e.Exec(t.Context(), "box", nil, "missing")
	expect.Error(t, err, "missing exited with 126", "executable file not found")
}

func TestLoadImage(t *testing.T) {
	fake := fakeengine.Start(t, fakeengine.Docker)
	e := fake.Use()
	expect.Equal(t, "has it before", expect.Must(e.HasImage(t.Context(), "localhost/app:1")), false)
	image := expect.Must(random.Image(10, 1))
	expect.OK(t, e.LoadImage(t.Context(), "localhost/app:1", image))
	expect.Equal(t, "ID", fake.ImageID("localhost/app:1"), expect.Must(image.ConfigName()).String())
	expect.Equal(t, "has it after", expect.Must(e.HasImage(t.Context(), "localhost/app:1")), true)
}
