package workspace

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/testing/expect"
)

// store is a job that makes a new stand-in, and knows nothing of nodes.
func store(ctx context.Context, w *Workspace) error {
	c, err := w.registry(ctx)
	if err != nil {
		return err
	}
	ref := c.Reference(expect.Must(c.Home().Parse(db)))
	return remote.Write(ref, expect.Must(random.Image(64, 1)), c.Options(ctx, client.StoredOnly, client.AsPushed)...)
}

func TestEveryProjectsNodesAreToldOfAStandIn(t *testing.T) {
	m := newMachine(t)
	a, b := m.project(), m.project()
	m.attach(a, "a")
	m.attach(b, "b")

	failure := errors.New("the next image failed")
	err := m.try(a, func(ctx context.Context, w *Workspace) error { return errors.Join(store(ctx, w), failure) })
	expect.Equal(t, "the error", err.Error(), failure.Error())
	expect.Equal(t, "the times that each was told", []int{m.forgotten("a", db), m.forgotten("b", db)}, []int{1, 1})

	expect.OK(t, m.try(b, store))
	expect.Contains(t, m.messages(), db, a)

	result(m, a, func(ctx context.Context, w *Workspace) ([]api.Removed, error) {
		return w.Remove(ctx, api.Removal{StandIns: true})
	})
	expect.Equal(t, "the times that b was told", m.forgotten("b", db), 3)
}

func TestTheNextCommandFinishesTheJob(t *testing.T) {
	m := newMachine(t)
	dir := m.project()
	m.attach(dir, "one")

	restore := m.engine.Fail("/exec", "the engine is busy")
	expect.Error(t, m.try(dir, store), "the engine is busy")
	m.pin(dir, "quay.io/t/other:1@"+m.publish("t/other:1"))
	_, err := m.lock(dir, LockOptions{})
	expect.Error(t, err, "the engine is busy")
	restore()

	m.status(dir)
	expect.Equal(t, "the times that it was told of the stand-in", m.forgotten("one", db), 1)
	expect.Equal(t, "the times that it was told of the pin", m.forgotten("one", "quay.io/t/other:1"), 1)
	expect.Equal(t, "whether it falls back", !strings.Contains(m.hostsFile("one"), "server ="), false)

	m.status(dir)
	expect.Equal(t, "the times that it was told in the end", m.forgotten("one", db), 1)
}

func TestAnEngineErrorIsNotNoClusters(t *testing.T) {
	for _, request := range []string{"GET /version", "GET /containers/json"} {
		t.Run(request, func(t *testing.T) {
			m := newMachine(t)
			dir := m.project()
			m.attach(dir, "one")
			m.engine.Fail(request, "the engine is busy")
			_, err := m.lock(dir, LockOptions{})
			expect.Error(t, err, "the engine is busy")
		})
	}
}
