package workspace

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kreg-dev/kreg/internal/fixture/load"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/fakeengine"
)

func TestLoadTellsOfOlderPodsInItsOwnClustersOnly(t *testing.T) {
	const pods = `{"items": [{
		"metadata": {"name": "probe", "namespace": "test"},
		"spec": {"containers": [{"name": "c", "image": "app:dev"}]},
		"status": {"containerStatuses": [{"name": "c", "imageID": "docker.io/library/app@sha256:old"}]}}]}`
	m := newMachine(t)
	dir := m.project()
	m.attach(dir, "mine")
	m.attach(m.project(), "theirs")
	for _, name := range []string{"mine", "theirs"} {
		m.engine.Edit(nodeOf(name), func(node *fakeengine.Container) {
			node.Exec = func(command []string, _ []byte) *fakeengine.Result {
				if slices.Contains(command, "--raw=/api/v1/pods") {
					return &fakeengine.Result{Stdout: pods}
				}
				return nil
			}
		})
	}
	loaded := []load.Result{{Name: "docker.io/library/app:dev", Digest: "sha256:new"}}
	const stale = "Pod test/probe in the cluster mine still runs an older app:dev"

	expect.OK(t, m.try(dir, func(ctx context.Context, w *Workspace) error { return w.WarnOfStalePods(ctx, loaded) }))
	expect.Contains(t, m.messages(), stale)
	expect.Equal(t, "the warnings", strings.Count(m.messages(), "still runs an older"), 1)

	err := m.try(dir, func(ctx context.Context, w *Workspace) error { return w.RestartStalePods(ctx, loaded, time.Hour) })
	expect.Error(t, err, stale)
}
