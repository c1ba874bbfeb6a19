//go:build unix

package launcher

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kreg-dev/kreg/internal/host/statedir"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/inprocess"
)

func newRigWithoutEngine(t *testing.T) *rig {
	t.Setenv("KIND_EXPERIMENTAL_PROVIDER", "")
	t.Setenv("DOCKER_HOST", "unix://"+filepath.Join(t.TempDir(), "none"))
	return newRig(t)
}

func (r *rig) awaitExit(pid int) {
	r.t.Helper()
	expect.Eventually(r.t, time.Minute, "the process to end", func() bool { return syscall.Kill(pid, 0) != nil })
}

func TestProcessLifecycle(t *testing.T) {
	r := newRigWithoutEngine(t)
	_, err := r.Up(t.Context(), Options{})
	expect.Error(t, err, "does not answer", "--runtime process")
	expect.Error(t, r.Logs(t.Context(), io.Discard, false), "there is no log")

	first := r.up(Options{Runtime: Process})
	r.push("app:1")
	expect.Equal(t, "a second up", r.up(Options{}), first)
	expect.Equal(t, "Inspect", expect.Must(r.Inspect(t.Context())), first)
	var log strings.Builder
	expect.OK(t, r.Logs(t.Context(), &log, false))
	expect.Contains(t, log.String(), "listens on")

	expect.Equal(t, "found", r.down(false), true)
	expect.Equal(t, "found again", r.down(false), false)
	r.up(Options{})
	expect.Equal(t, "holds the image", r.holds("app:1"), true)
	r.down(true)
	r.up(Options{Runtime: Process})
	expect.Equal(t, "holds the image after a purge", r.holds("app:1"), false)
}

func TestFailedRestartBringsTheOldProcessBack(t *testing.T) {
	r := newRigWithoutEngine(t)
	r.up(Options{Runtime: Process})
	r.push("app:1")
	file := filepath.Join(expect.Files(t, t.TempDir(), map[string]string{"file": ""}), "file")
	_, err := r.Up(t.Context(), Options{DataDir: filepath.Join(file, "data")})
	expect.Error(t, err, "stopped as it started", "not a directory")
	expect.Equal(t, "holds the image", r.holds("app:1"), true)
	_, err = r.Up(t.Context(), Options{Listen: "192.0.2.1"})
	expect.Error(t, err, "use 0.0.0.0")
}

func TestProcessInheritsNoFiles(t *testing.T) {
	r := newRigWithoutEngine(t)
	path := filepath.Join(t.TempDir(), "ci.lock")
	// Unlike os.Open, this leaves the descriptor open across exec, as flock(1) does.
	descriptor := expect.Must(syscall.Open(path, syscall.O_CREAT|syscall.O_RDWR, 0o644))
	expect.OK(t, syscall.Flock(descriptor, syscall.LOCK_EX))
	r.up(Options{Runtime: Process})
	expect.Equal(t, "locked while this process has it", isLocked(path), true)
	expect.OK(t, syscall.Close(descriptor))
	expect.Equal(t, "locked by the registry", isLocked(path), false)
}

func TestInstanceFileOfTheFirstReleaseOpensWhole(t *testing.T) {
	r := newRigWithoutEngine(t)
	dir := t.TempDir()
	released := fmt.Sprintf(`{
  "version": 1,
  "runtime": "process",
  "last": "process",
  "dataDir": %q,
  "listen": "127.0.0.1"
}
`, dir)
	expect.OK(t, statedir.WriteFile(r.recordPath(), []byte(released)))
	info := r.up(Options{})
	expect.Equal(t, "how it runs", info, Info{Runtime: Process, PID: info.PID, DataDir: dir, Listen: "127.0.0.1"})
	expect.OK(t, r.save(expect.Must(r.load())))
	expect.Equal(t, "the file", string(expect.Must(os.ReadFile(r.recordPath()))), released)

	r.down(true)
	expect.Contains(t, r.logged(), dir+" is your own folder")
	expect.Equal(t, "the user's folder is empty", len(expect.Must(os.ReadDir(dir))) == 0, false)
}

func TestNewerInstanceFileIsLeftAlone(t *testing.T) {
	r := newRigWithoutEngine(t)
	expect.OK(t, statedir.WriteFile(r.recordPath(), []byte(`{"version": 2, "listen": ["a", "b"]}`)))
	_, err := r.Up(t.Context(), Options{Runtime: Process, Reset: true})
	expect.Error(t, err, "newer kreg")
	_, err = r.Down(t.Context(), true)
	expect.Error(t, err, "newer kreg")
}

func TestDamagedInstanceFile(t *testing.T) {
	r := newRigWithoutEngine(t)
	dir := t.TempDir()
	r.up(Options{Runtime: Process, DataDir: dir})
	r.push("app:1")
	expect.OK(t, os.WriteFile(r.recordPath(), nil, 0o644))

	_, err := r.Up(t.Context(), Options{})
	expect.Error(t, err, "instance.json is damaged", "kreg up --reset", "--data-dir")
	expect.Equal(t, "the runtime", expect.Must(r.Inspect(t.Context())).Runtime, Process)
	expect.OK(t, r.Logs(t.Context(), io.Discard, false))
	expect.Equal(t, "found", r.down(false), true)

	r.up(Options{Runtime: Process, DataDir: dir, Reset: true})
	expect.Equal(t, "the data directory", r.up(Options{}).DataDir, dir)
	expect.Equal(t, "holds the image", r.holds("app:1"), true)
}

func TestDamagedProcessFile(t *testing.T) {
	r := newRigWithoutEngine(t)
	r.up(Options{Runtime: Process})
	r.push("app:1")
	for _, damage := range []string{"", "{}"} {
		old := r.up(Options{})
		expect.OK(t, os.WriteFile(r.process().claimPath(), []byte(damage), 0o644))
		if repaired := r.up(Options{}); repaired.PID == 0 || repaired.PID == old.PID {
			t.Errorf("after %q the process is %d, and was %d", damage, repaired.PID, old.PID)
		}
		r.awaitExit(old.PID)
	}
	expect.Equal(t, "holds the image", r.holds("app:1"), true)
	expect.OK(t, os.Remove(r.process().claimPath()))
	expect.Equal(t, "found", r.down(false), true)
}

func TestProcessEndsWithItsStateFolder(t *testing.T) {
	r := newRigWithoutEngine(t)
	dir := t.TempDir()
	info := r.up(Options{Runtime: Process, DataDir: dir})
	r.push("app:1")
	expect.OK(t, os.RemoveAll(r.State.Instance(r.Home.Port)))
	r.awaitExit(info.PID)
	r.up(Options{Runtime: Process, DataDir: dir})
	expect.Equal(t, "holds the image", r.holds("app:1"), true)
}

func TestUpAfterTheDataWasDeleted(t *testing.T) {
	r := newRigWithoutEngine(t)
	dir := filepath.Join(t.TempDir(), "data")
	r.up(Options{Runtime: Process, DataDir: dir})
	expect.OK(t, os.RemoveAll(dir))
	r.up(Options{})
	r.push("app:1")
	expect.Equal(t, "holds a new image", r.holds("app:1"), true)
}

func TestAnotherKregOnThePortIsUsedAndLeftAlone(t *testing.T) {
	r := newRigWithoutEngine(t)
	r.Home.Port = inprocess.Start(t, nil).Client.Home().Port
	expect.OK(t, r.save(record{Last: Process}))
	expect.Equal(t, "up", r.up(Options{}), Info{Runtime: External})
	_, err := r.Up(t.Context(), Options{Runtime: Process})
	expect.Error(t, err, "is not free", "did not start")
	_, err = r.Down(t.Context(), false)
	expect.Error(t, err, "stop it where it was started")
}
