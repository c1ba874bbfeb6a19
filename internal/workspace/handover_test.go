package workspace

import (
	"context"
	"strings"
	"sync"
	"testing"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/testing/expect"
)

const db = "quay.io/t/db:1"

func TestEachClusterGetsItsProjectsPins(t *testing.T) {
	m := newMachine(t)
	older, newer := m.publish("t/db:1"), m.publish("t/db:1")
	a, b := m.project(db+"@"+older), m.project(db+"@"+newer)
	m.attach(a, "a")
	m.attach(b, "b")
	m.up(b, UpOptions{})

	expect.Equal(t, "a's image", m.pull("a", db), older)
	expect.Equal(t, "b's image", m.pull("b", db), newer)
	for dir, cluster := range map[string]string{a: "a", b: "b"} {
		pulls := m.report(dir, "").Pulls
		if len(pulls) != 1 || pulls[0].Cluster != cluster {
			t.Errorf("the report of %s has %+v", cluster, pulls)
		}
	}
	expect.Equal(t, "the owners", m.status(a).ClusterProjects, map[string]string{"a": a, "b": b})
	err := m.try(a, func(ctx context.Context, w *Workspace) error {
		_, err := w.Report(ctx, "b")
		return err
	})
	expect.Error(t, err, "belongs to the project in "+b, "kreg cluster attach --name b")
}

func TestAnyCommandHandsOverAChangedLock(t *testing.T) {
	m := newMachine(t)
	older, newer := m.publish("t/db:1"), m.publish("t/db:1")
	a, b := m.project(db+"@"+older), m.project(db+"@"+older)
	m.attach(a, "a")
	m.attach(b, "b")
	toldA, toldB := m.forgotten("a", db), m.forgotten("b", db)

	m.pin(a, db+"@"+newer)
	m.status(a)
	expect.Equal(t, "a's image", m.pull("a", db), newer)
	expect.Equal(t, "the times that a was told", m.forgotten("a", db), toldA+1)
	expect.Equal(t, "the times that b was told", m.forgotten("b", db), toldB)

	m.status(a)
	expect.Equal(t, "the times that a was told of an unchanged lock", m.forgotten("a", db), toldA+1)
}

func TestOnlyAProjectWithPinsLosesItsFallback(t *testing.T) {
	m := newMachine(t)
	a, b := m.project(), m.project()
	m.attach(a, "a")
	m.attach(b, "b")
	m.pin(a, db+"@"+m.publish("t/db:1"))
	m.status(a)
	expect.Equal(t, "whether a falls back", !strings.Contains(m.hostsFile("a"), "server ="), false)
	expect.Equal(t, "whether b falls back", !strings.Contains(m.hostsFile("b"), "server ="), true)
}

func TestTheFirstLockMakesAProjectOfTheCluster(t *testing.T) {
	m := newMachine(t)
	pinned := m.publish("t/db:1")
	dir, other := t.TempDir(), m.project()
	m.attach(other, "other")
	m.attach(dir, "first")
	m.pull("first", db)

	// A project that has a cluster leaves this one, and its record, alone.
	m.up(other, UpOptions{})
	m.reset(other, "")
	expect.Equal(t, "the owners", m.status(other).ClusterProjects, map[string]string{"other": other})

	expect.Equal(t, "the new pins", expect.Must(m.lock(dir, LockOptions{})), []string{db})
	m.publish("t/db:1")
	expect.Equal(t, "the image", m.pull("first", db), pinned)
	expect.Equal(t, "the problems", problems(m.report(dir, "")), []string{db})
}

func TestAClusterFromBeforeProjectsKeepsItsPins(t *testing.T) {
	m := newMachine(t)
	older, newer := m.publish("t/db:1"), m.publish("t/db:1")
	a, b := m.project(db+"@"+older), m.project(db+"@"+newer)
	m.attach(a, "old")
	m.unwireProject("old")
	expect.Equal(t, "the owners", m.status(a).ClusterProjects, map[string]string{})

	expect.Equal(t, "the owners after up", m.up(b, UpOptions{}).ClusterProjects, map[string]string{"old": a})
	expect.Equal(t, "the image", m.pull("old", db), older)
}

func TestTakingAClusterMovesItsTags(t *testing.T) {
	takes := map[string]func(m *machine, dir string){
		"attach":   func(m *machine, dir string) { m.attach(dir, "one") },
		"takeover": func(m *machine, dir string) { m.up(dir, UpOptions{Takeover: true}) },
	}
	for name, take := range takes {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t)
			older, newer := m.publish("t/db:1"), m.publish("t/db:1")
			m.attach(m.project(db+"@"+older), "one")
			told := m.forgotten("one", db)

			take(m, m.project(db+"@"+newer))
			expect.Equal(t, "the image", m.pull("one", db), newer)
			expect.Equal(t, "the times that it was told", m.forgotten("one", db), told+1)
		})
	}
}

func TestABrokenLockStopsOnlyWhatNeedsPins(t *testing.T) {
	m := newMachine(t)
	pinned := m.publish("t/db:1")
	dir := m.project(db + "@" + pinned)
	m.attach(dir, "one")
	m.publish("t/db:1")
	expect.Files(t, dir, map[string]string{"kreg.lock": "version: 1\nimages:\n>>>>>>> theirs\n"})

	result(m, dir, func(ctx context.Context, w *Workspace) ([]api.Image, error) { return w.Images(ctx) })
	expect.Contains(t, m.messages(), "keeps the pins and settings that it had", "kreg.lock:3")
	expect.Equal(t, "the image", m.pull("one", db), pinned)
	_, err := m.lock(dir, LockOptions{Check: true})
	expect.Error(t, err, "kreg.lock:3")
}

func TestMethodsMayRunSideBySide(t *testing.T) {
	m := newMachine(t)
	dir := m.project(db + "@" + m.publish("t/db:1"))
	expect.OK(t, m.try(dir, func(ctx context.Context, w *Workspace) error {
		var wg sync.WaitGroup
		for range 8 {
			wg.Go(func() {
				status, err := w.Status(ctx)
				if err != nil || status.Pins != 1 {
					t.Errorf("the status has %d pins, and the error %v", status.Pins, err)
				}
			})
		}
		wg.Wait()
		return nil
	}))
}
