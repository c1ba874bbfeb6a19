package main

import (
	"bufio"
	"context"
	"crypto/rand"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/kreg-dev/kreg/bench/internal/shell"
)

const (
	// host is the origin's name for kreg, whose runs leave loopback alone.
	host     = "files.example.com"
	originCA = "origin.pem"
)

// startOrigin serves random files from disk, as kreg does.
func startOrigin(dir string, largeSize int64) (*target, error) {
	root := filepath.Join(dir, "origin")
	if err := os.Mkdir(root, 0o700); err != nil {
		return nil, err
	}
	sizes := map[string]int64{"large": largeSize}
	for i := range smallCount {
		sizes[fmt.Sprint("small-", i)] = smallSize
	}
	for name, size := range sizes {
		if err := writeRandom(filepath.Join(root, name), size); err != nil {
			return nil, err
		}
	}
	server := httptest.NewTLSServer(http.FileServer(http.Dir(root)))
	caFile := filepath.Join(dir, originCA)
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	if err := os.WriteFile(caFile, certificate, 0o600); err != nil {
		return nil, err
	}
	client, err := newClient(nil, caFile)
	return &target{name: "direct", base: server.URL, client: client, stop: server.Close}, err
}

func writeRandom(path string, size int64) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = io.CopyN(file, rand.Reader, size)
	return errors.Join(err, file.Close())
}

// replayByKreg records and locks the origin's files, and returns an offline run.
func replayByKreg(ctx context.Context, sh shell.Shell, origin *target, o options) (*target, error) {
	config := fmt.Sprintf("version: 1\nupstreams: {%s: %q}\ncaFiles: [%s]\n", host, origin.base, originCA)
	if err := os.WriteFile(filepath.Join(sh.Dir, "kreg.yaml"), []byte(config), 0o600); err != nil {
		return nil, err
	}
	if err := sh.Run(ctx, sh.Kreg, "up", "--runtime", "process"); err != nil {
		return nil, err
	}
	recording, err := startRun(ctx, sh)
	if err != nil {
		return nil, err
	}
	_, smallErr := recording.smallFiles(ctx, smallCount, 1)
	_, largeErr := recording.largeFile(ctx, o.largeMiB<<20)
	recording.stop()
	if err := errors.Join(smallErr, largeErr); err != nil {
		return nil, err
	}
	if err := sh.Run(ctx, sh.Kreg, "lock"); err != nil {
		return nil, err
	}
	return startRun(ctx, sh, "--offline")
}

// startRun borrows the variables of a run whose command only waits.
func startRun(ctx context.Context, sh shell.Shell, flags ...string) (*target, error) {
	cmd := sh.Command(ctx, sh.Kreg, "run")
	cmd.Args = append(cmd.Args, flags...)
	cmd.Args = append(cmd.Args, "sh", "-c", `echo "$HTTPS_PROXY $SSL_CERT_FILE"; cat`)
	cmd.Stderr = os.Stderr
	in, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	line, err := bufio.NewReader(out).ReadString('\n')
	if err != nil {
		return nil, fmt.Errorf("kreg run did not start its command: %w", err)
	}
	address, caFile, _ := strings.Cut(strings.TrimSpace(line), " ")
	proxy, err := url.Parse(address)
	if err != nil {
		return nil, err
	}
	client, err := newClient(proxy, caFile)
	stop := func() {
		in.Close()
		_ = cmd.Wait() // What went wrong is on standard error.
	}
	return &target{name: "kreg", base: "https://" + host, client: client, stop: stop}, err
}

// replayByMitmproxy records the origin's small files, and returns a proxy that
// answers from that recording alone.
func replayByMitmproxy(ctx context.Context, sh shell.Shell, origin *target, o options) (*target, error) {
	recording, err := startMitmproxy(ctx, sh, origin, o, "--save-stream-file=flows")
	if err != nil {
		return nil, err
	}
	_, err = recording.smallFiles(ctx, smallCount, 1)
	recording.stop()
	if err != nil {
		return nil, err
	}
	return startMitmproxy(ctx, sh, origin, o, "--server-replay=flows",
		"--set=server_replay_reuse=true", "--set=server_replay_extra=kill", "--set=connection_strategy=lazy")
}

func startMitmproxy(ctx context.Context, sh shell.Shell, origin *target, o options, flags ...string) (*target, error) {
	port := fmt.Sprint(o.port + 1)
	cmd := sh.Command(ctx, o.mitmdump, "--quiet", "--listen-host=127.0.0.1", "--listen-port="+port,
		"--set=confdir=mitmproxy", "--set=ssl_verify_upstream_trusted_ca="+originCA)
	cmd.Args = append(cmd.Args, flags...)
	cmd.Stdout = os.Stderr
	cmd.Stderr = os.Stderr
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("%w; install mitmproxy, or name its mitmdump with -mitmdump", err)
	}
	stop := func() {
		_ = cmd.Process.Signal(os.Interrupt)
		_ = cmd.Wait() // What went wrong is on standard error.
	}
	proxy := &url.URL{Scheme: "http", Host: "127.0.0.1:" + port}
	if err := awaitListener(ctx, proxy.Host); err != nil {
		stop()
		return nil, fmt.Errorf("mitmproxy does not listen: %w", err)
	}
	client, err := newClient(proxy, filepath.Join(sh.Dir, "mitmproxy", "mitmproxy-ca-cert.pem"))
	if err != nil {
		stop()
		return nil, err
	}
	return &target{name: "mitmproxy", base: origin.base, client: client, stop: stop}, nil
}

func awaitListener(ctx context.Context, address string) error {
	deadline := time.Now().Add(time.Minute)
	for {
		conn, err := net.Dial("tcp", address)
		if err == nil {
			return conn.Close()
		}
		if ctx.Err() != nil || time.Now().After(deadline) {
			return err
		}
		time.Sleep(100 * time.Millisecond)
	}
}
