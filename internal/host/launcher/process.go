package launcher

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/host/statedir"
)

// BackgroundCommand is the hidden command of a background process. Its
// arguments are a path for [Claim], and then a `serve` command line.
const BackgroundCommand = "background"

// processRuntime runs the registry as a background process.
type processRuntime struct{ *Daemon }

func (d *Daemon) process() processRuntime { return processRuntime{d} }

func (p processRuntime) defaultData() string { return p.path("data") }
func (p processRuntime) logPath() string     { return p.path("log") }
func (p processRuntime) pidPath() string     { return p.path("process.json") }

// claim is what a background process writes about itself.
type claim struct {
	PID   int   `json:"pid"`
	Build build `json:"build"`
	// Proxy is a hash of its proxy settings, which may hold a password.
	Proxy string `json:"proxy,omitempty"`
}

// Claim records at path that this process is the registry, until release. The
// claim is a lock, so it ends with the process, and a process ID that has been
// given to another program since is never signalled.
func Claim(ctx context.Context, path string) (release func(), err error) {
	text, err := json.Marshal(claim{PID: os.Getpid(), Build: ownBuild(), Proxy: proxyHash()})
	if err != nil {
		return nil, err
	}
	lock := flock.New(path + ".lock")
	// Another kreg holds the lock for an instant whenever it checks on it.
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return nil, fmt.Errorf("another registry holds %s: %w", lock.Path(), err)
	}
	return func() { _ = lock.Unlock() }, statedir.WriteFile(path, text)
}

func (p processRuntime) running() bool {
	lock := flock.New(p.pidPath()+".lock", flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	return err == nil && !free
}

func (p processRuntime) claim() (c claim, err error) {
	text, err := os.ReadFile(p.pidPath())
	if err == nil {
		err = json.Unmarshal(text, &c)
	}
	return c, err
}

// outdated reports whether this kreg is newer than the process, or has a proxy
// that the process lacks. As with a flag, having none changes nothing.
func (p processRuntime) outdated() bool {
	c, err := p.claim()
	return err == nil && (ownBuild().newerThan(c.Build) || c.Proxy != cmp.Or(proxyHash(), c.Proxy))
}

func (p processRuntime) info(r record) Info {
	c, _ := p.claim()
	return Info{Runtime: Process, PID: c.PID, Listen: r.Listen, DataDir: cmp.Or(r.DataDir, p.defaultData())}
}

func (p processRuntime) start(ctx context.Context, r record) error {
	listen := cmp.Or(r.Listen, loopback)
	if err := p.checkPort(listen); err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	dir := filepath.Dir(p.logPath())
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	log, err := os.Create(p.logPath())
	if err != nil {
		return err
	}
	defer log.Close()

	cmd := exec.Command(self, BackgroundCommand, "--", p.pidPath(), "serve",
		"--addr", net.JoinHostPort(listen, strconv.Itoa(p.Home.Port)),
		"--data-dir", cmp.Or(r.DataDir, p.defaultData()),
		// Pins reach the registry from `kreg up`, not from a kreg.lock nearby.
		"--project", dir)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = dir, log, log, detached()
	// serve would take KREG_* variables for settings that `kreg up` cannot change.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "KREG_") })
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("starting the registry: %w", err)
	}
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // The log says more than the exit code does.
		close(exited)
	}()
	err = await(ctx, client.Local(p.Home.Port), func() error {
		select {
		case <-exited:
			text, _ := os.ReadFile(p.logPath())
			return fmt.Errorf("the registry stopped as it started:\n%s", bytes.TrimSpace(text))
		default:
			return nil
		}
	})
	if err != nil {
		_ = cmd.Process.Kill()
		<-exited
	}
	return err
}

func (p processRuntime) stop(ctx context.Context) error {
	if !p.running() {
		return nil
	}
	c, err := p.claim()
	if err != nil {
		return fmt.Errorf("a background registry runs, but its process ID is unknown: %w", err)
	}
	process, err := os.FindProcess(c.PID)
	if err == nil {
		err = terminate(process)
	}
	for deadline := time.Now().Add(stopTimeout); err == nil && p.running(); time.Sleep(10 * time.Millisecond) {
		if err = ctx.Err(); time.Now().After(deadline) {
			err = process.Kill()
		}
	}
	if err != nil && !errors.Is(err, os.ErrProcessDone) {
		return fmt.Errorf("stopping the registry, process %d: %w", c.PID, err)
	}
	return nil
}

func (p processRuntime) logs(ctx context.Context, w io.Writer, follow bool) error {
	log, err := os.Open(p.logPath())
	if err != nil {
		return err
	}
	defer log.Close()
	for {
		more := follow && p.running()
		if _, err := io.Copy(w, log); err != nil || !more {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(200 * time.Millisecond):
		}
	}
}
