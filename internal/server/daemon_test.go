//go:build unix

package server_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/kreg-dev/kreg/internal/server"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/mockregistry"
)

func TestMain(m *testing.M) {
	logrus.SetOutput(io.Discard) // the stock registry's log
	if dir := os.Getenv("KREG_TEST_DAEMON_DIR"); dir != "" {
		runDaemon(dir, os.Getenv("KREG_TEST_DAEMON_QUAY"))
		return
	}
	os.Exit(expect.NoInternet(m.Run))
}

// runDaemon prints its address and serves. Each line of input, which it echoes,
// is a size beyond which no file can grow: to the daemon, a disk that is full.
func runDaemon(dir, quay string) {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	context.AfterFunc(ctx, func() { fmt.Println("stopping") })
	// A push that fails abandons its other uploads, and a test waits for those to go.
	s := expect.Must(server.New(server.Options{Dir: dir, Overlay: mapped("quay.io", quay), UploadIdle: 20 * time.Second}))
	listener := expect.Must(net.Listen("tcp", "127.0.0.1:0"))
	fmt.Println(listener.Addr())
	go func() {
		defer stop() // the test has gone
		var limit syscall.Rlimit
		check(syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
		for input := bufio.NewScanner(os.Stdin); input.Scan(); fmt.Println(limit.Cur) {
			expect.Must(fmt.Sscan(input.Text(), &limit.Cur))
			check(syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit))
		}
	}()
	check(errors.Join(s.Serve(ctx, listener), s.Close()))
}

type daemon struct {
	peer
	cmd    *exec.Cmd
	input  io.Writer
	output *bufio.Reader
}

func startDaemon(t *testing.T, dir string, mock *mockregistry.Server) *daemon {
	cmd := exec.CommandContext(t.Context(), expect.Must(os.Executable()))
	cmd.Env = append(os.Environ(), "KREG_TEST_DAEMON_DIR="+dir, "KREG_TEST_DAEMON_QUAY="+mock.URL)
	cmd.Stderr = os.Stderr
	d := &daemon{cmd: cmd, input: expect.Must(cmd.StdinPipe()), output: bufio.NewReader(expect.Must(cmd.StdoutPipe()))}
	check(cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	d.peer = dial(t, strings.TrimSpace(expect.Must(d.output.ReadString('\n'))))
	return d
}

func (d *daemon) limitFiles(bytes int) {
	expect.Must(fmt.Fprintln(d.input, bytes))
	expect.Must(d.output.ReadString('\n'))
}

func TestOversizedHeaderIsRefused(t *testing.T) {
	t.Parallel()
	d := startDaemon(t, t.TempDir(), mockregistry.Start(t, mockregistry.Options{}))
	d.want(200, "GET", "/v2/", "", "X-Padding", strings.Repeat("x", 30<<10))
	d.want(431, "GET", "/v2/", "", "X-Padding", strings.Repeat("x", 40<<10))
}
