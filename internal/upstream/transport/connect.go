package transport

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"net/url"
)

// Connect opens a bare connection to a trusted host, through the user's proxy if there is one for it.
func (p *Pool) Connect(ctx context.Context, target *url.URL) (net.Conn, error) {
	trusted := p.transports[0]
	proxy, err := trusted.Proxy(&http.Request{URL: target})
	if err != nil {
		return nil, err
	}
	if proxy == nil {
		return trusted.DialContext(ctx, "tcp", addressOf(target))
	}
	if proxy.Scheme != "http" && proxy.Scheme != "https" {
		return nil, fmt.Errorf("kreg cannot tunnel through a %s proxy; add %s to NO_PROXY", proxy.Scheme, target.Hostname())
	}
	conn, err := trusted.DialContext(ctx, "tcp", addressOf(proxy))
	if err != nil {
		return nil, err
	}
	if proxy.Scheme == "https" {
		conn = tls.Client(conn, &tls.Config{ServerName: proxy.Hostname(), RootCAs: trusted.roots()})
	}
	ctx, cancel := context.WithTimeout(ctx, DialTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if err := askProxy(conn, proxy, addressOf(target)); err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("the proxy at %s: %w", proxy.Host, err)
	}
	return conn, nil
}

// askProxy sends CONNECT. A TLS server does not speak first, so nothing is lost with the reader's buffer.
func askProxy(conn net.Conn, proxy *url.URL, address string) error {
	req := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: http.Header{}}
	if proxy.User != nil {
		password, _ := proxy.User.Password()
		login := base64.StdEncoding.EncodeToString([]byte(proxy.User.Username() + ":" + password))
		req.Header.Set("Proxy-Authorization", "Basic "+login)
	}
	if err := req.Write(conn); err != nil {
		return err
	}
	resp, err := http.ReadResponse(bufio.NewReader(conn), req) //nolint:bodyclose // Its body is the tunnel.
	if err != nil {
		return err
	}
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("CONNECT %s: %s", address, resp.Status)
	}
	return nil
}

func addressOf(u *url.URL) string {
	usualPort := "443"
	if u.Scheme == "http" {
		usualPort = "80"
	}
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), usualPort))
}
