package workspace

import (
	"context"
	"strings"
	"testing"

	"github.com/kreg-dev/kreg/internal/hermetic/pinning"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/fakeengine"
)

func TestChecksFailOnceTheLockHasMovedOn(t *testing.T) {
	m := newMachine(t)
	older, newer := m.publish("t/db:1"), m.publish("t/db:1")
	dir := m.project(db + "@" + older)
	m.attach(dir, "one")
	m.pull("one", db)
	m.reset(dir, "")
	m.pull("one", db)
	expect.Equal(t, "the problems", problems(m.report(dir, "")), nil)

	m.pin(dir, db+"@"+newer)
	expect.Equal(t, "the problems after the change", problems(m.report(dir, "")), []string{db})
	checked := result(m, dir, func(ctx context.Context, w *Workspace) (*pinning.Result, error) {
		return w.Lock(ctx, LockOptions{Check: true})
	})
	expect.Equal(t, "the mismatches", len(checked.Mismatches), 1)
	expect.Contains(t, checked.Mismatches[0].Message, older, newer)
}

func TestJobsOfOneCheckoutDoNotResetEachOther(t *testing.T) {
	m := newMachine(t)
	m.publish("t/db:1")
	dir := m.project()
	m.attach(dir, "a")
	m.attach(dir, "b")
	m.pull("a", db)

	m.reset(dir, "b")
	expect.Equal(t, "the problems after b's reset", problems(m.report(dir, "a")), []string{db})
	m.reset(dir, "")
	expect.Equal(t, "the problems after a bare reset", problems(m.report(dir, "a")), []string{db})
	expect.Equal(t, "what a lacks", expect.Must(m.lock(dir, LockOptions{Check: true, Cluster: "a"})), []string{db})
	expect.Equal(t, "the project's pulls", len(m.report(dir, "").Pulls), 0)
	expect.Contains(t, m.messages(), "left out problems of these clusters, which may be other jobs': a;")

	m.reset(dir, "a")
	expect.Equal(t, "the problems after its own reset", problems(m.report(dir, "a")), nil)
}

func TestTheNodeImageOutlivesAResetAndItsCluster(t *testing.T) {
	const node = "quay.io/t/node:1"
	m := newMachine(t)
	digest := m.publish("t/node:1")
	m.publish("t/db:1")
	id := m.engine.AddImage(fakeengine.Image{Tags: []string{node}, Digests: []string{"quay.io/t/node@" + digest}})
	dir := m.project()
	m.attach(dir, "one")
	m.engine.Edit(nodeOf("one"), func(c *fakeengine.Container) {
		c.Config.Image = node
		c.ImageID = id
	})

	m.reset(dir, "")
	expect.Equal(t, "the pulls after the reset", len(m.report(dir, "").Pulls), 0)
	m.pull("one", db)
	m.engine.Remove(nodeOf("one"))

	unpinned := expect.Must(m.lock(dir, LockOptions{Check: true}))
	expect.Equal(t, "what is not pinned", strings.Join(unpinned, " "), db+" "+node)
}
