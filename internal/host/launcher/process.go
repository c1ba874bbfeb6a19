package launcher

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kreg-dev/kreg/internal/api/client"
)

// processRuntime runs the registry as a background process.
type processRuntime struct{ *Daemon }

func (d *Daemon) process() processRuntime { return processRuntime{d} }

func (p processRuntime) defaultData() string { return p.path("data") }
func (p processRuntime) logPath() string     { return p.path("log") }
func (p processRuntime) claimPath() string   { return p.path("process.json") }

func (p processRuntime) running() bool { return isLocked(lockPath(p.claimPath())) }

// HasProcess reports whether a background process runs, even one that does not answer.
func (d *Daemon) HasProcess() bool { return d.process().running() }

// outdated reports whether this kreg is newer than the process, or has a proxy
// that the process lacks. As with a flag, having none changes nothing. A process
// whose claim is damaged may be either.
func (p processRuntime) outdated() bool {
	running, err := readClaim(p.claimPath())
	if err != nil {
		return true
	}
	proxy := proxyHash()
	newProxy := proxy != "" && proxy != running.Proxy
	return newProxy || ownBuild().newerThan(running.Build)
}

func (p processRuntime) info(r record) Info {
	running, _ := readClaim(p.claimPath()) // A damaged one leaves out the PID.
	return Info{Runtime: Process, PID: running.PID, Listen: r.Listen, DataDir: cmp.Or(r.DataDir, p.defaultData())}
}

// start returns when a new process answers. If it does not, none is left.
func (p processRuntime) start(ctx context.Context, r record) error {
	if err := p.checkPort(cmp.Or(r.Listen, loopback)); err != nil {
		return err
	}
	cmd, err := p.spawn(r)
	if err != nil {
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
			log, _ := os.ReadFile(p.logPath())
			return fmt.Errorf("the registry stopped as it started:\n%s", bytes.TrimSpace(log))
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

func (p processRuntime) spawn(r record) (*exec.Cmd, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	dir := p.State.Instance(p.Home.Port)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	log, err := os.Create(p.logPath())
	if err != nil {
		return nil, err
	}
	defer log.Close()

	cmd := exec.Command(self, BackgroundCommand, "--", p.claimPath(), "serve",
		"--addr", net.JoinHostPort(cmp.Or(r.Listen, loopback), strconv.Itoa(p.Home.Port)),
		"--data-dir", cmp.Or(r.DataDir, p.defaultData()),
		// Pins reach the registry from commands, not from a kreg.lock nearby.
		"--project", dir)
	cmd.Dir = dir
	cmd.Stdout = log
	cmd.Stderr = log
	// serve would take KREG_* variables for settings that `kreg up` cannot change.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "KREG_") })
	detach(cmd)
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return cmd, nil
}

// stop returns when no process runs.
func (p processRuntime) stop(ctx context.Context) error {
	if !p.running() {
		return nil
	}
	running, err := readClaim(p.claimPath())
	if err != nil {
		p.Log.Debugf("Stopping the registry through its lock file: %v", err)
		return p.revokeLock(ctx)
	}
	if err := p.signal(ctx, running.PID); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return fmt.Errorf("stopping the registry, process %d: %w", running.PID, err)
	}
	return nil
}

// signal asks the process to stop, and kills it if it takes too long.
func (p processRuntime) signal(ctx context.Context, pid int) error {
	process, err := os.FindProcess(pid)
	if err != nil {
		return err
	}
	if err := terminate(process); err != nil {
		return err
	}
	stopped := func() bool { return !p.running() }
	if err := poll(ctx, stopTimeout, stopped); !errors.Is(err, errTimeout) {
		return err
	}
	if err := process.Kill(); err != nil {
		return err
	}
	return poll(ctx, stopTimeout, stopped)
}

// revokeLock stops a process whose ID is unknown; see [Background]. The lock file
// is moved and not removed, so that it still shows when the process has ended.
func (p processRuntime) revokeLock(ctx context.Context) error {
	const advice = "end the `kreg background` process by hand"
	held := lockPath(p.claimPath())
	revoked := held + ".revoked"
	if err := os.Rename(held, revoked); err != nil {
		return fmt.Errorf("%s is damaged, and its lock cannot be taken away (%w): %s", p.claimPath(), err, advice)
	}
	if err := poll(ctx, stopTimeout, func() bool { return !isLocked(revoked) }); err != nil {
		stopErr := fmt.Errorf("%s is damaged, and the registry has not stopped (%w): %s", p.claimPath(), err, advice)
		return errors.Join(stopErr, os.Rename(revoked, held))
	}
	return os.Remove(revoked)
}

// awaitOrphan gives a process whose state folder was deleted the time to notice
// that and stop. It reports whether one did.
func (p processRuntime) awaitOrphan(ctx context.Context, saved record) bool {
	if saved.Last != "" || p.running() || !p.listening(ctx) {
		return false
	}
	return poll(ctx, 4*watchInterval, func() bool { return !p.listening(ctx) }) == nil
}

func (p processRuntime) logs(ctx context.Context, w io.Writer, follow bool) error {
	log, err := os.Open(p.logPath())
	if os.IsNotExist(err) {
		return fmt.Errorf("the log %s was deleted: `kreg down && kreg up` starts a new one", p.logPath())
	}
	if err != nil {
		return err
	}
	defer log.Close()
	for {
		// Asked first, so that the last copy has the process's last words.
		more := follow && p.running()
		if _, err := io.Copy(w, log); err != nil {
			return err
		}
		if !more || sleep(ctx, 200*time.Millisecond) != nil {
			return nil
		}
	}
}
