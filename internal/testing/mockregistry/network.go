package mockregistry

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
)

// Network is a set of registries that are reached in memory, as a test on the
// fake clock of testing/synctest needs. The zero value is empty.
type Network struct {
	listeners sync.Map // host to *pipeListener
}

// Start serves a new registry as http://host until the test ends.
func (n *Network) Start(t testing.TB, host string, opts Options) *Server {
	t.Helper()
	listener := &pipeListener{host: host, conns: make(chan net.Conn), closed: make(chan struct{})}
	n.listeners.Store(host, listener)
	m := New(opts)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: m}}
	server.Start()
	return newServer(t, m, server)
}

// Dial connects to a registry of the network, whatever the port.
func (n *Network) Dial(ctx context.Context, _, address string) (net.Conn, error) {
	host, _, _ := net.SplitHostPort(address)
	found, ok := n.listeners.Load(host)
	if !ok {
		return nil, &net.DNSError{Err: "no such host", Name: host, IsNotFound: true}
	}
	listener := found.(*pipeListener)
	client, server := net.Pipe()
	select {
	case listener.conns <- server:
		return client, nil
	case <-listener.closed:
		return nil, fmt.Errorf("dial %s: connection refused", address)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// pipeListener is its own net.Addr.
type pipeListener struct {
	host      string
	conns     chan net.Conn
	closed    chan struct{}
	closeOnce sync.Once
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Close() error {
	l.closeOnce.Do(func() { close(l.closed) })
	return nil
}

func (l *pipeListener) Addr() net.Addr  { return l }
func (l *pipeListener) Network() string { return "pipe" }
func (l *pipeListener) String() string  { return l.host }
