package main

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// kind is a server under test.
type kind string

const (
	kreg  kind = "kreg"
	stock kind = "stock"
	// stockProxy is stock as a cache, which takes no pushes.
	stockProxy kind = "proxy"
	crane      kind = "crane"
	bare       kind = "bare"
)

func allKinds() []kind { return []kind{kreg, stock, crane, bare} }

// process is a running server.
type process struct {
	client
	kind kind
	pid  int
	// startup is the time from exec to the first answer.
	startup time.Duration
}

// withServer runs a server on dir, while use runs. kreg and stockProxy are caches of upstream.
func (b *bench) withServer(ctx context.Context, k kind, dir, upstream string, use func(*process) error) error {
	addr, err := freeAddress()
	if err != nil {
		return err
	}
	args, err := b.command(k, addr, dir, upstream)
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Env = append(os.Environ(), "OTEL_TRACES_EXPORTER=none")
	began := time.Now()
	if err := cmd.Start(); err != nil {
		return err
	}
	if k == stockProxy {
		k = stock
	}
	p := &process{client: newClient(ctx, addr), kind: k, pid: cmd.Process.Pid}
	defer func() {
		p.transport.CloseIdleConnections()
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}()
	for p.get("/v2/") != nil {
		if time.Since(began) > 30*time.Second || ctx.Err() != nil {
			return fmt.Errorf("`%s` does not answer", strings.Join(args, " "))
		}
		time.Sleep(500 * time.Microsecond)
	}
	p.startup = time.Since(began)
	if err := use(p); err != nil {
		return err
	}
	b.table.notePeak(k, p.peakMiB())
	return nil
}

func freeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	defer listener.Close()
	return listener.Addr().String(), nil
}

// stockConfig is the part of distribution's config.yml that is set. The YAML
// library writes its keys in lower case, as that file has them.
type stockConfig struct {
	Version string
	Log     struct {
		Level     string
		AccessLog struct{ Disabled bool }
	}
	Storage struct {
		Filesystem struct{ RootDirectory string }
	}
	HTTP  struct{ Addr, Secret string }
	Proxy struct{ RemoteURL string }
}

func (b *bench) command(k kind, addr, dir, upstream string) ([]string, error) {
	switch k {
	case kreg:
		args := []string{b.kreg, "serve", "--addr", addr, "--data-dir", dir, "--project", dir}
		if upstream != "" {
			args = append(args, "--upstream", upstreamHost+"="+upstream)
		}
		return args, nil
	case crane:
		return []string{b.crane, "registry", "serve", "--address", addr, "--disk", dir}, nil
	case bare:
		self, err := os.Executable()
		return []string{self, "-bare", addr, dir}, err
	}
	return b.stockCommand(k, addr, dir, upstream)
}

// stockCommand runs stock at its fastest: no access log, no debug log and no trace export.
func (b *bench) stockCommand(k kind, addr, dir, upstream string) ([]string, error) {
	config := stockConfig{Version: "0.1"}
	config.Log.Level = "error"
	config.Log.AccessLog.Disabled = true
	config.Storage.Filesystem.RootDirectory = dir
	config.HTTP.Addr = addr
	config.HTTP.Secret = "bench"
	if k == stockProxy {
		config.Proxy.RemoteURL = upstream
	}
	data, err := yaml.Marshal(config)
	if err != nil {
		return nil, err
	}
	path := filepath.Join(dir, "config.yml")
	if err := os.WriteFile(path, data, 0o600); err != nil {
		return nil, err
	}
	return []string{b.stock, "serve", path}, nil
}

// peakMiB returns the most memory that was ever resident, or 0 outside Linux.
func (p *process) peakMiB() float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.pid))
	_, rest, _ := bytes.Cut(status, []byte("VmHWM:"))
	var kib float64
	_, _ = fmt.Sscan(string(rest), &kib)
	return kib / 1024
}

// cpu returns the processor time used so far, or 0 outside Linux.
func (p *process) cpu() time.Duration {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.pid))
	afterName := stat[bytes.LastIndexByte(stat, ')')+1:]
	fields := strings.Fields(string(afterName))
	if len(fields) < 13 {
		return 0
	}
	const tick = 10 * time.Millisecond
	user, _ := strconv.Atoi(fields[11])
	system, _ := strconv.Atoi(fields[12])
	return time.Duration(user+system) * tick
}

func (p *process) get(path string) error {
	_, err := p.do(http.MethodGet, path, nil, 0, http.StatusOK)
	return err
}
