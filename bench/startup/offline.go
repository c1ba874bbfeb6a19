package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kreg-dev/kreg/bench/internal/shell"
	"github.com/kreg-dev/kreg/bench/internal/trial"
)

const (
	apps    = 5
	appSize = 60 << 20

	savedFile  = "docker.tar"
	exportFile = "kreg.tar"
)

// offline measures a CI job's start: from one file, and an engine and a store that
// lack its images, to a Ready pod.
func (b *bench) offline(ctx context.Context) (err error) {
	var made fixtures
	defer func() {
		deleteErr := b.Run(context.Background(), deleteCluster()...)
		_ = b.Run(context.Background(), made.remove()...) // After a whole trial they are gone.
		err = errors.Join(err, deleteErr)
	}()
	if err := b.makeFixtures(ctx, &made); err != nil {
		return err
	}
	node, app := made.names[0], made.names[1]
	runPod := commands{
		{"kubectl", "wait", "--timeout=5m", "--for=create", "serviceaccount/default"},
		{"kubectl", "run", "app", "--image", app, "--", "sleep", "600"},
		{"kubectl", "wait", "--timeout=5m", "--for=condition=Ready", "pod/app"},
	}
	byKind := commands{
		{"docker", "load", "--input", savedFile},
		{"kind", "create", "cluster", "--name", name, "--image", node},
		{"kind", "load", "docker-image", "--name", name, app},
	}
	byKreg := commands{
		{b.Kreg, "up", "--offline"},
		{b.Kreg, "cluster", "create", "--name", name, "--image", node, "--import", exportFile},
	}
	// A node that is killed while it starts a container can be impossible to remove.
	stopKubelet := []string{"docker", "exec", name + "-control-plane", "systemctl", "stop", "kubelet"}
	cleanup := commands{stopKubelet, deleteCluster(), b.down(), made.remove()}
	flush := commands{{"sync"}}
	return trial.Compare(ctx, b.Shell, b.rounds,
		trial.Trial{Label: "docker load and kind", Before: flush, Timed: slices.Concat(byKind, runPod), Cleanup: cleanup},
		trial.Trial{
			Label: "kreg cluster create --import", Before: flush, Timed: slices.Concat(byKreg, runPod), Cleanup: cleanup,
		},
	)
}

// fixtures are images that only the benchmark has: a node image, and then the apps.
type fixtures struct{ names, ids []string }

// remove goes by ID, since kreg loads the node image under another name.
func (f *fixtures) remove() []string { return append([]string{"docker", "rmi", "--force"}, f.ids...) }

// makeFixtures leaves the images in the two files, and nowhere else.
func (b *bench) makeFixtures(ctx context.Context, made *fixtures) error {
	if err := b.Run(ctx, b.Kreg, "up"); err != nil {
		return err
	}
	makers := append([]imageMaker{b.copyNodeImage}, slices.Repeat([]imageMaker{b.buildApp}, apps)...)
	for i, makeImage := range makers {
		image := fmt.Sprintf("localhost:%d/%s:%d", b.Port, name, i)
		if err := makeImage(ctx, image); err != nil {
			return err
		}
		id, err := shell.Output(b.Command(ctx, "docker", "inspect", "--format", "{{.Id}}", image))
		if err != nil {
			return err
		}
		made.names = append(made.names, image)
		made.ids = append(made.ids, id)
		// A push compresses the layers, as they are when they come from a registry.
		if err := b.Run(ctx, "docker", "push", image); err != nil {
			return err
		}
	}
	return b.RunAll(ctx,
		append([]string{"docker", "save", "--output", savedFile}, made.names...),
		append([]string{b.Kreg, "export", exportFile}, made.names...),
		b.down(),
		made.remove())
}

type imageMaker func(ctx context.Context, image string) error

// copyNodeImage flattens the node image into a layer of its own. The engine would
// skip the layers of the original, which is not the benchmark's to remove.
func (b *bench) copyNodeImage(ctx context.Context, image string) error {
	changes, err := b.nodeSettings(ctx)
	if err != nil {
		return err
	}
	const rootfs = "rootfs.tar"
	defer os.Remove(filepath.Join(b.Dir, rootfs))
	if err := b.Run(ctx, "docker", "create", "--name", name, b.nodeImage); err != nil {
		return err
	}
	exportErr := b.Run(ctx, "docker", "export", "--output", rootfs, name)
	removeErr := b.Run(context.Background(), "docker", "rm", "--volumes", name)
	if err := errors.Join(exportErr, removeErr); err != nil {
		return err
	}
	return b.Run(ctx, slices.Concat([]string{"docker", "import"}, changes, []string{rootfs, image})...)
}

// nodeSettings returns what a node needs of its image's configuration, as flags of docker import.
func (b *bench) nodeSettings(ctx context.Context) ([]string, error) {
	text, err := shell.Output(b.Command(ctx, "docker", "inspect", "--format", "{{json .Config}}", b.nodeImage))
	if err != nil {
		return nil, err
	}
	var config struct {
		Entrypoint json.RawMessage
		Env        []string
	}
	if err := json.Unmarshal([]byte(text), &config); err != nil {
		return nil, err
	}
	changes := []string{"--change=ENTRYPOINT " + string(config.Entrypoint)}
	for _, variable := range config.Env {
		key, value, _ := strings.Cut(variable, "=")
		changes = append(changes, fmt.Sprintf("--change=ENV %s=%q", key, value))
	}
	return changes, nil
}

func (b *bench) buildApp(ctx context.Context, image string) error {
	dir := filepath.Join(b.Dir, "app")
	content := make([]byte, appSize)
	rand.Read(content)
	err := errors.Join(
		os.MkdirAll(dir, 0o755),
		os.WriteFile(filepath.Join(dir, "content"), content, 0o644),
		os.WriteFile(filepath.Join(dir, "Dockerfile"), []byte("FROM "+b.base+"\nCOPY content /\n"), 0o644))
	if err != nil {
		return err
	}
	return b.Run(ctx, "docker", "build", "--tag", image, dir)
}
