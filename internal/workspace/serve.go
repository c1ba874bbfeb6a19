package workspace

import (
	"context"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"strconv"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/base/version"
	"github.com/kreg-dev/kreg/internal/host/egress"
	"github.com/kreg-dev/kreg/internal/project"
	"github.com/kreg-dev/kreg/internal/server"
)

// ServeOptions configure a daemon in the foreground. With kreg.yaml, they win over
// the stored settings of every project, and are not stored.
type ServeOptions struct {
	// Addr is the HOST:PORT to listen on. The default is the workspace's port on loopback.
	Addr string
	// DataDir defaults to a folder in the state folder.
	DataDir string
	Offline bool
	// Upstreams are URLs by host.
	Upstreams map[string]string
	// Parent replaces the parts of kreg.yaml's parent that it has.
	Parent       project.Upstream
	CAFiles      []string
	AllowedHosts []string
}

// Serve is the daemon. It returns when ctx ends.
func (w *Workspace) Serve(ctx context.Context, options ServeOptions) (err error) {
	overlay, err := w.serveSettings(ctx, options)
	if err != nil {
		return err
	}
	if _, err := w.lockFile(); err != nil {
		return err
	}
	addr, dataDir, err := w.serveLocation(options)
	if err != nil {
		return err
	}

	s, err := server.New(server.Options{Dir: dataDir, Overlay: overlay, Log: w.log})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", addr)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --addr", err)
	}
	defer listener.Close()
	if err := w.servePins(ctx, s); err != nil {
		return err
	}

	w.log.Infof("kreg %s listens on %s, with its data in %s", version.String(), listener.Addr(), dataDir)
	if tcp, ok := listener.Addr().(*net.TCPAddr); ok && !tcp.IP.IsLoopback() {
		w.log.Info("there is no login: whoever can reach this address can read and change the images")
	}
	return s.Serve(ctx, listener)
}

func (w *Workspace) servePins(ctx context.Context, s *server.Server) error {
	p, err := w.project()
	if err != nil {
		return err
	}
	if !p.Found {
		return nil
	}
	lock, err := w.lockFile()
	if err != nil {
		return err
	}
	if err := s.SetPins(ctx, lock.Pins(p.Dir)); err != nil {
		return fmt.Errorf("%s: %w", p.LockPath(), err)
	}
	return nil
}

// serveLocation fills in the defaults of Addr and DataDir.
func (w *Workspace) serveLocation(options ServeOptions) (addr, dataDir string, err error) {
	addr = options.Addr
	if addr == "" {
		port, err := w.port()
		if err != nil {
			return "", "", err
		}
		addr = "127.0.0.1:" + strconv.Itoa(port)
	}
	_, portText, splitErr := net.SplitHostPort(addr)
	port, portErr := strconv.ParseUint(portText, 10, 16)
	if splitErr != nil || portErr != nil {
		return "", "", UsageErrorf("%q is not an address to listen on; write it as HOST:PORT, such as 127.0.0.1:5001", addr)
	}
	if options.DataDir != "" {
		return addr, options.DataDir, nil
	}
	state, err := w.stateDir()
	if err != nil {
		return "", "", fmt.Errorf("%w; choose a data directory with --data-dir", err)
	}
	return addr, filepath.Join(state.Instance(int(port)), "data"), nil
}

// serveSettings lays the options over kreg.yaml.
func (w *Workspace) serveSettings(ctx context.Context, options ServeOptions) (api.Settings, error) {
	p, err := w.project()
	if err != nil {
		return api.Settings{}, err
	}
	withOptions := *p
	if options.Parent.URL != "" {
		withOptions.Parent = &project.Upstream{URL: options.Parent.URL}
	}
	if withOptions.Parent != nil && options.Parent.UsernameEnv != "" {
		options.Parent.URL = withOptions.Parent.URL
		withOptions.Parent = &options.Parent
	}
	settings, err := egress.Settings(ctx, api.Settings{}, &withOptions, options.Upstreams, w.log)
	if err != nil {
		return api.Settings{}, err
	}
	for _, path := range options.CAFiles {
		certificates, err := egress.ReadCertificates(path)
		if err != nil {
			return api.Settings{}, fmt.Errorf("--ca-file: %w", err)
		}
		settings.CAs += certificates
	}
	settings.Offline = options.Offline
	settings.AllowedHosts = options.AllowedHosts
	return settings, nil
}
