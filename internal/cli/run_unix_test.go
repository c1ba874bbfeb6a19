//go:build unix

package cli

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/inprocess"
)

// job is `kreg run sh -c SCRIPT` in a process group of its own, as a shell starts it.
type job struct {
	*exec.Cmd
	in    io.Writer
	out   *bufio.Reader
	state string
}

func startJob(t *testing.T, script string) job {
	t.Helper()
	j := job{Cmd: exec.Command("kreg", "run", "sh", "-c", script), state: t.TempDir()}
	j.Dir = t.TempDir()
	j.Env = append(os.Environ(), "KREG_REGISTRY="+inprocess.Start(t, nil).Client.Address(), "KREG_STATE_DIR="+j.state,
		"DOCKER_HOST=unix://"+filepath.Join(j.state, "no-engine"), "GORACE=atexit_sleep_ms=0")
	j.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	j.in = expect.Must(j.StdinPipe())
	j.out = bufio.NewReader(expect.Must(j.StdoutPipe()))
	expect.OK(t, j.Start())
	t.Cleanup(func() { _ = syscall.Kill(-j.Process.Pid, syscall.SIGKILL) })
	return j
}

func (j job) line() string { return strings.TrimSpace(expect.Must(j.out.ReadString('\n'))) }

func TestRunDeliversEachSignalOnce(t *testing.T) {
	t.Parallel()
	// Under nohup the job would inherit an ignored SIGHUP, which a shell cannot trap.
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)
	j := startJob(t, `trap 'echo INT' INT; trap 'echo HUP' HUP; trap 'echo USR1' USR1; trap 'exit 7' TERM
		echo ready; while :; do sleep 0.02; done`)
	expect.Equal(t, "the first line", j.line(), "ready")
	pid := j.Process.Pid
	for _, target := range []int{-pid, pid, -pid, -pid, pid} {
		expect.OK(t, syscall.Kill(target, syscall.SIGINT))
		expect.Equal(t, "the signal", j.line(), "INT")
		// kreg relays in order, so a second interrupt would come before these.
		for other, name := range map[syscall.Signal]string{syscall.SIGUSR1: "USR1", syscall.SIGHUP: "HUP"} {
			time.Sleep(50 * time.Millisecond)
			expect.OK(t, syscall.Kill(pid, other))
			expect.Equal(t, "the next signal", j.line(), name)
		}
	}
	expect.OK(t, syscall.Kill(pid, syscall.SIGTERM))
	_ = j.Wait()
	expect.Equal(t, "the exit code", j.ProcessState.ExitCode(), 7)
}

func TestRunDiesOfTheInterruptThatKilledItsCommand(t *testing.T) {
	t.Parallel()
	j := startJob(t, "echo ready; exec sleep 600")
	j.line()
	expect.OK(t, syscall.Kill(-j.Process.Pid, syscall.SIGINT))
	expect.Error(t, j.Wait(), "signal: interrupt")
}

func TestRunReadsNothingAheadOfItsCommand(t *testing.T) {
	t.Parallel()
	j := startJob(t, `read line; echo "$line"; test -p /dev/stdin`)
	fmt.Fprintln(j.in, "typed")
	expect.Equal(t, "the line", j.line(), "typed")
	expect.OK(t, j.Wait()) // Standard input is still open.
}

func TestKilledRunLeavesNothingThatWorks(t *testing.T) {
	t.Parallel()
	j := startJob(t, `echo "$HTTP_PROXY"; exec sleep 600`)
	client := http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(expect.Must(url.Parse(j.line())))}}
	origin := httptest.NewServer(http.NotFoundHandler())
	defer origin.Close()
	expect.OK(t, j.Process.Kill())
	expect.Error(t, j.Wait(), "killed")
	expect.Eventually(t, time.Minute, "the credentials are refused", func() bool {
		response, err := client.Get(origin.URL)
		expect.OK(t, err)
		response.Body.Close()
		return response.StatusCode == http.StatusProxyAuthRequired
	})

	next := exec.Command("kreg", "run", "true")
	next.Dir = j.Dir
	next.Env = j.Env
	expect.OK(t, next.Run())
	expect.Equal(t, "the runs' folders", len(expect.Must(os.ReadDir(filepath.Join(j.state, "runs")))), 0)
}
