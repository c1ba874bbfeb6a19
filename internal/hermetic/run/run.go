// Package run owns the client's side of `kreg run`: the variables that send
// programs through the gateway, the command in the foreground, and the summary of
// what it fetched.
package run

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/net/http/httpproxy"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/host/statedir"
)

// Options describe a run.
type Options struct {
	// NewRun is what the daemon is asked for. Start adds what follows from Enclosing.
	api.NewRun
	Enclosing Enclosing
	// State holds the run's files while it lasts.
	State statedir.Dir
	// Project is the folder of kreg.yaml or kreg.lock, if there is one.
	Project string
	// Unproxied are hosts and subnets to leave alone, beside loopback and the user's NO_PROXY.
	Unproxied []string
	// CAs are the project's own, as PEM.
	CAs string
	// Variables are set beside those for the gateway.
	Variables map[string]string
}

// Session is a run that has started. The caller closes it.
type Session struct {
	run       *client.Run
	scratch   *scratch
	enclosing Enclosing
	// self is what a kreg inside the run learns of it.
	self      Enclosing
	transport func() *http.Transport
	// cleanups run in reverse order, before the run ends.
	cleanups []func()
}

// Start begins a run for the project of c.
func Start(ctx context.Context, c *client.Client, options Options) (*Session, error) {
	files, err := newScratch(ctx, options.State)
	if err != nil {
		return nil, fmt.Errorf("making a folder for the run's files: %w", err)
	}
	request := options.NewRun
	request.Parent = options.Enclosing.ID
	// The enclosing run may be one of another daemon, which this one does not know.
	request.Offline = request.Offline || options.Enclosing.Offline
	started, err := c.StartRun(ctx, request)
	if err != nil {
		files.remove()
		return nil, fmt.Errorf("starting a run: %w", err)
	}
	s := &Session{run: started, scratch: files, enclosing: options.Enclosing}

	env := environment{
		user:        options.Enclosing.userValue,
		proxy:       started.Proxy(),
		unproxied:   append([]string{started.Proxy().Hostname()}, options.Unproxied...),
		authorities: started.CA + "\n" + options.CAs,
	}
	variables, err := env.write(files.dir)
	if err != nil {
		s.Close()
		return nil, fmt.Errorf("writing the run's files: %w", err)
	}
	for name, value := range options.Variables {
		variables[name] = override{Run: value, User: value}
	}
	s.self = Enclosing{ID: started.ID, Project: options.Project, Offline: started.Offline, Variables: variables}
	s.transport = sync.OnceValue(s.newTransport)
	return s, nil
}

// Close ends the run's credentials and removes its files.
func (s *Session) Close() {
	for _, cleanup := range slices.Backward(s.cleanups) {
		cleanup()
	}
	s.run.End()
	s.scratch.remove()
}

// OnClose has Close call cleanup while the run still lasts. The last one given is called first.
func (s *Session) OnClose(cleanup func()) { s.cleanups = append(s.cleanups, cleanup) }

// ID is what the daemon knows the run by.
func (s *Session) ID() string { return s.run.ID }

// Proxy returns the value of the run's proxy variables.
func (s *Session) Proxy() *url.URL { return s.run.Proxy() }

// Dir returns a private folder that is removed with the run, even with one that was killed.
func (s *Session) Dir() string { return s.scratch.dir }

// Override adds variables to those of the run. A kreg inside the run gets the user's own back.
func (s *Session) Override(variables map[string]string) {
	for name, value := range variables {
		user := s.enclosing.userValue(name)
		if value != "" || user != "" {
			s.self.Variables[name] = override{Run: value, User: user}
		}
	}
}

// Offline reports whether the gateway refuses what is not stored.
func (s *Session) Offline() bool { return s.run.Offline }

// Environ returns the variables, as NAME=VALUE, to add to those of a program in the run.
func (s *Session) Environ() []string { return s.self.Environ() }

// Client returns an HTTP client that behaves as a program in the run does.
func (s *Session) Client() *http.Client { return &http.Client{Transport: s.transport()} }

func (s *Session) newTransport() *http.Transport {
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	bundle, _ := os.ReadFile(s.self.Variables["SSL_CERT_FILE"].Run) // Without it, TLS names the fault.
	roots.AppendCertsFromPEM(bundle)

	proxy := s.run.Proxy().String()
	config := httpproxy.Config{HTTPProxy: proxy, HTTPSProxy: proxy, NoProxy: s.self.Variables["NO_PROXY"].Run}
	proxyFor := config.ProxyFunc()
	return &http.Transport{
		Proxy:             func(r *http.Request) (*url.URL, error) { return proxyFor(r.URL) },
		TLSClientConfig:   &tls.Config{RootCAs: roots},
		ForceAttemptHTTP2: true,
	}
}

// GoProgramsTrust reports whether Go programs, such as helm, accept the gateway's
// certificates. On macOS and Windows they ask the system and ignore SSL_CERT_FILE.
func (s *Session) GoProgramsTrust() bool {
	if runtime.GOOS != "darwin" && runtime.GOOS != "windows" {
		return true
	}
	block, _ := pem.Decode([]byte(s.run.CA))
	if block == nil {
		return false
	}
	ca, err := x509.ParseCertificate(block.Bytes)
	if err != nil {
		return false
	}
	_, err = ca.Verify(x509.VerifyOptions{})
	return err == nil
}

// Summarize returns what the run has fetched so far, measured against the project's pins.
func (s *Session) Summarize(ctx context.Context, pins api.Handover) (Summary, error) {
	record, err := s.run.Record(ctx)
	if err != nil {
		return Summary{}, fmt.Errorf("the registry stopped during the run, so what that fetched is unknown: %w", err)
	}
	return summarize(record, pins), nil
}
