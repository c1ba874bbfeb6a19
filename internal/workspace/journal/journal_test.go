package journal

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/kreg-dev/kreg/internal/testing/expect"
)

func in(dir string) *Journal { return New(func() (string, error) { return dir, nil }) }

func drained(t *testing.T, j *Journal) (entries []Entry) {
	t.Helper()
	expect.OK(t, j.Drain(func(all []Entry) error {
		entries = all
		return nil
	}))
	return entries
}

var first, second = Entry{Project: AllProjects, Forget: "app:1"}, Entry{Project: "/a\nb", Rewire: true}

func TestEntriesStayWithTheirProcessUntilItEnds(t *testing.T) {
	dir := t.TempDir()
	running := in(dir)
	expect.OK(t, running.Add(first, second, first))
	expect.Equal(t, "another's entries meanwhile", drained(t, in(dir)), nil)

	running.Close()
	expect.Equal(t, "the entries that were left", drained(t, in(dir)), []Entry{first, second})
	expect.Equal(t, "the files", len(expect.Must(os.ReadDir(dir))), 0)
}

func TestFailuresDoNotPileUpFiles(t *testing.T) {
	dir := t.TempDir()
	for range 3 {
		j := in(dir)
		expect.OK(t, j.Add(first))
		expect.Error(t, j.Drain(func([]Entry) error { return errors.New("no engine") }), "no engine")
		j.Close()
	}
	expect.Equal(t, "the files of entries", len(expect.Must(filepath.Glob(filepath.Join(dir, "*"+entriesSuffix)))), 1)
	expect.Equal(t, "the entries", drained(t, in(dir)), []Entry{first})
}

func TestALineThatWasCutOffIsSkipped(t *testing.T) {
	dir := expect.Files(t, t.TempDir(), map[string]string{
		"killed" + entriesSuffix: `{"project":"*","forget":"app:1"}` + "\n" + `{"project":"*","for`,
	})
	expect.Equal(t, "the entries", drained(t, in(dir)), []Entry{first})
}

func TestEntriesThatCannotBeSavedAreStillApplied(t *testing.T) {
	j := New(func() (string, error) { return "", errors.New("no home") })
	expect.Error(t, j.Add(first), "no home")
	expect.Equal(t, "the entries", drained(t, j), []Entry{first})
}
