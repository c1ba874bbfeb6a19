package gateway

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/upstream/fetch"
)

const (
	directReason = "it is under direct: in kreg.yaml"
	// tlsHandshakeRecord is the first byte that a TLS client sends.
	tlsHandshakeRecord = 0x16
)

var (
	errDistrusted = errors.New("a client did not accept kreg's CA; " +
		"make it read SSL_CERT_FILE, or add the host to direct: in kreg.yaml")
	errOtherProtocol = errors.New("a client does not speak HTTP/1.1; add the host to direct: in kreg.yaml")
)

// tunnel is a client's connection after CONNECT.
type tunnel struct {
	net.Conn
	// reader has what the client sent without waiting for the answer.
	reader *bufio.Reader
	run    *run
	// cluster is set, in place of run and target, for a pod's connection.
	cluster Cluster
	// target is the HOST:PORT that the client asked for. It decides, whatever Host or SNI say later.
	target string
	// release keeps the end of the run from holding on to a closed connection.
	release func() bool
}

func (t *tunnel) Read(p []byte) (int, error) { return t.reader.Read(p) }

func (t *tunnel) Close() error {
	t.release()
	return t.Conn.Close()
}

type tunnelKey struct{}

func withTunnel(ctx context.Context, conn net.Conn) context.Context {
	if secured, ok := conn.(*tls.Conn); ok {
		conn = secured.NetConn()
	}
	return context.WithValue(ctx, tunnelKey{}, conn)
}

// connect answers CONNECT.
func (g *Gateway) connect(w http.ResponseWriter, r *http.Request, run *run) {
	target := &url.URL{Scheme: "https", Host: strings.ToLower(r.URL.Host)}
	if target.Hostname() == "" || target.Port() == "" || len(target.Host) > api.MaxNameLength {
		writeReason(w, http.StatusBadRequest, "CONNECT needs HOST:PORT")
		return
	}
	r = r.WithContext(run.ctx)
	r.URL = target
	request := g.newRequest(r, run)
	var err error
	if request.project.Policy.IsDirect(fetch.Host(target)) {
		err = request.joinDirect(func() (*tunnel, error) { return request.openTunnel(w) })
	} else {
		err = request.intercept(w)
	}
	if err != nil {
		g.writeError(w, err)
	}
}

// openTunnel takes the connection over, until the run ends.
func (r *Request) openTunnel(w http.ResponseWriter) (*tunnel, error) {
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return nil, err
	}
	_, _ = io.WriteString(conn, "HTTP/1.1 200 Connection established\r\n\r\n") // the first read tells of a failure
	return &tunnel{
		Conn:    conn,
		reader:  buffered.Reader,
		run:     r.run,
		target:  r.URL.Host,
		release: context.AfterFunc(r.run.ctx, func() { _ = conn.Close() }),
	}, nil
}

// intercept serves the tunnel as if the gateway were the host.
func (r *Request) intercept(w http.ResponseWriter) error {
	config, err := r.gateway.authority.configFor(r.URL.Hostname())
	if err != nil {
		return err
	}
	opened, err := r.openTunnel(w)
	if err != nil {
		return err
	}
	conn, err := opened.handshake(config)
	if err != nil {
		if reason := explainHandshake(err); reason != nil {
			r.recordMiss(r.tunnelItem(), api.Failed, reason)
		}
		_ = opened.Close()
		return nil
	}
	_ = r.gateway.inner.Serve(&oneConnection{conn: conn}) // it returns once it has the connection
	return nil
}

// handshake ends TLS, unless the client speaks plain HTTP through the tunnel.
func (t *tunnel) handshake(config *tls.Config) (net.Conn, error) {
	if err := t.SetDeadline(time.Now().Add(headerTimeout)); err != nil {
		return nil, err
	}
	first, err := t.reader.Peek(1)
	if err != nil {
		return nil, err
	}
	if first[0] != tlsHandshakeRecord {
		return t, t.SetDeadline(time.Time{})
	}
	secured := tls.Server(t, config)
	if err := secured.Handshake(); err != nil {
		return nil, err
	}
	return secured, t.SetDeadline(time.Time{})
}

// explainHandshake returns nil for a client that has only hung up.
func explainHandshake(err error) error {
	message := err.Error()
	switch {
	// OpenSSL sends its alert unencrypted, which TLS 1.3 reads as a damaged record.
	case strings.Contains(message, "remote error"), strings.Contains(message, "bad record MAC"):
		return errDistrusted
	case strings.Contains(message, "unsupported application protocols"):
		return errOtherProtocol
	}
	return nil
}

func (g *Gateway) serveTunnelled(w http.ResponseWriter, r *http.Request) {
	opened := r.Context().Value(tunnelKey{}).(*tunnel)
	r.URL.Scheme = "https"
	if r.TLS == nil {
		r.URL.Scheme = "http"
	}
	if opened.run == nil {
		g.servePod(w, r, opened.cluster)
		return
	}
	r.URL.Host = opened.target
	g.serve(w, g.newRequest(r, opened.run))
}

func (r *Request) tunnelItem() api.Item {
	return api.Item{Kind: api.KindLive, Name: net.JoinHostPort(r.URL.Hostname(), r.port)}
}

// joinDirect joins the client to the real host, and reads nothing of what they say.
// It calls open once the host has answered.
func (r *Request) joinDirect(open func() (*tunnel, error)) error {
	item := r.tunnelItem()
	if r.Offline() {
		return r.refuseLive(item, directReason)
	}
	remote, err := r.client().Tunnel(r.Context(), item.Name)
	if err != nil {
		return r.Fail(item, err)
	}
	defer remote.Close()
	r.recordLive(item, directReason)
	opened, err := open()
	if err != nil {
		return err
	}
	defer opened.Close()

	online, cancel := r.project.Network.WhileOnline(r.Context())
	defer cancel()
	defer context.AfterFunc(online, func() { _ = remote.Close() })()
	go func() {
		_, _ = io.Copy(remote, opened) // either side may hang up
		if half, ok := remote.(interface{ CloseWrite() error }); ok {
			_ = half.CloseWrite()
		}
	}()
	_, _ = io.Copy(opened.Conn, remote)
	return nil
}

// oneConnection is a listener that gives a connection to an http.Server.
type oneConnection struct {
	conn net.Conn
	once sync.Once
}

func (l *oneConnection) Accept() (conn net.Conn, err error) {
	l.once.Do(func() { conn = l.conn })
	if conn == nil {
		return nil, net.ErrClosed
	}
	return conn, nil
}

func (l *oneConnection) Close() error   { return nil }
func (l *oneConnection) Addr() net.Addr { return l.conn.LocalAddr() }
