// Package transport makes kreg's connections to other hosts. It owns the proxy,
// the trusted CAs, the time-outs, and the guard that keeps requests out of
// private networks. It knows nothing of registries.
package transport

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"sync"
	"time"

	"golang.org/x/net/http/httpproxy"
)

// These two are also containerd's.
const (
	// DialTimeout bounds the wait for a TCP connection.
	DialTimeout         = 30 * time.Second
	tlsHandshakeTimeout = 10 * time.Second
)

// Options configure a Pool. The zero value trusts the system's CAs, and uses the
// proxy that the environment names.
type Options struct {
	// CAs are PEM certificates to trust besides the system's.
	CAs []byte
	// Proxy replaces HTTP_PROXY, HTTPS_PROXY and NO_PROXY of the environment.
	Proxy *httpproxy.Config
	// FirstByteTimeout bounds the wait for a response's headers, and again for
	// the start of its body. The default is 5 minutes, since a caching proxy may
	// fetch a whole file before it answers.
	FirstByteTimeout time.Duration
	// StallTimeout bounds a silence within a body. The default is 30 seconds.
	StallTimeout time.Duration
	// Dial replaces the dialer for trusted hosts and for proxies.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	// Lookup replaces DNS where the guard checks a name that a proxy will dial.
	Lookup func(ctx context.Context, network, host string) ([]netip.Addr, error)
}

// Pool holds connections to any number of hosts. It is cheap to make: it opens
// no connection and loads no CA until a request needs one.
//
// Its transports add no header and decode no body.
type Pool struct {
	// Trusted reaches any address. It is for hosts that the user has named.
	Trusted http.RoundTripper
	// Guarded refuses, with ErrPrivate, every address that is not public.
	Guarded http.RoundTripper

	transports []*lazyTLS
}

// New checks the options and returns a pool.
func New(opts Options) (*Pool, error) {
	if len(opts.CAs) > 0 && !x509.NewCertPool().AppendCertsFromPEM(opts.CAs) {
		return nil, errors.New("the extra CA files hold no PEM certificate")
	}
	opts = opts.withDefaults()
	roots := sync.OnceValue(func() *x509.CertPool { return rootCAs(opts.CAs) })

	proxyFor := opts.Proxy.ProxyFunc()
	trusted := newLazyTLS(roots, opts.FirstByteTimeout)
	trusted.Proxy = func(req *http.Request) (*url.URL, error) { return proxyFor(req.URL) }
	trusted.DialContext = opts.Dial

	public := newLazyTLS(roots, opts.FirstByteTimeout)
	public.DialContext = (&net.Dialer{Timeout: DialTimeout, Control: checkConnection}).DialContext
	guarded := &guard{direct: public, proxied: trusted, lookup: opts.Lookup}

	return &Pool{
		Trusted:    watchdog{next: trusted, firstByte: opts.FirstByteTimeout, stall: opts.StallTimeout},
		Guarded:    watchdog{next: guarded, firstByte: opts.FirstByteTimeout, stall: opts.StallTimeout},
		transports: []*lazyTLS{trusted, public},
	}, nil
}

func (o Options) withDefaults() Options {
	o.FirstByteTimeout = cmp.Or(o.FirstByteTimeout, 5*time.Minute)
	o.StallTimeout = cmp.Or(o.StallTimeout, 30*time.Second)
	if o.Proxy == nil {
		o.Proxy = httpproxy.FromEnvironment()
	}
	if o.Dial == nil {
		o.Dial = (&net.Dialer{Timeout: DialTimeout}).DialContext
	}
	if o.Lookup == nil {
		o.Lookup = net.DefaultResolver.LookupNetIP
	}
	return o
}

// Close drops idle connections. Requests in progress go on.
func (p *Pool) Close() {
	for _, t := range p.transports {
		t.CloseIdleConnections()
	}
}

// lazyTLS loads its CAs when it first needs TLS, since that takes longer than
// all the rest of starting kreg.
type lazyTLS struct {
	*http.Transport
	roots  func() *x509.CertPool
	loaded sync.Once
}

func newLazyTLS(roots func() *x509.CertPool, headerTimeout time.Duration) *lazyTLS {
	return &lazyTLS{
		roots: roots,
		Transport: &http.Transport{
			TLSClientConfig: &tls.Config{MinVersion: tls.VersionTLS12},
			// Go would otherwise unpack a gzip file that a CDN labels as encoded.
			DisableCompression:    true,
			TLSHandshakeTimeout:   tlsHandshakeTimeout,
			ResponseHeaderTimeout: headerTimeout,
			IdleConnTimeout:       time.Minute,
			MaxIdleConns:          128,
			MaxIdleConnsPerHost:   64,
		},
	}
}

func (t *lazyTLS) RoundTrip(req *http.Request) (*http.Response, error) {
	if t.needsTLS(req) {
		t.loaded.Do(func() { t.TLSClientConfig.RootCAs = t.roots() })
	}
	return t.Transport.RoundTrip(req)
}

func (t *lazyTLS) needsTLS(req *http.Request) bool {
	if req.URL.Scheme != "http" {
		return true
	}
	if t.Proxy == nil {
		return false
	}
	proxy, _ := t.Proxy(req) // The round trip reports the error.
	return proxy != nil && proxy.Scheme == "https"
}
