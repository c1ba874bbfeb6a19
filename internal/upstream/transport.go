package upstream

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"

	"golang.org/x/crypto/x509roots/fallback/bundle"
	"golang.org/x/net/http/httpproxy"
)

const dialTimeout = 5 * time.Second

// transport loads its CAs when it first needs TLS, since that takes longer than
// all the rest of starting kreg.
type transport struct {
	*http.Transport
	roots  func() *x509.CertPool
	loaded sync.Once
}

func newTransport(opts Options) (*transport, error) {
	if len(opts.CAs) > 0 && !x509.NewCertPool().AppendCertsFromPEM(opts.CAs) {
		return nil, errors.New("the extra CA files hold no PEM certificate")
	}
	if opts.Proxy == nil {
		opts.Proxy = httpproxy.FromEnvironment()
	}
	if opts.Dial == nil {
		opts.Dial = (&net.Dialer{Timeout: dialTimeout}).DialContext
	}
	proxy := opts.Proxy.ProxyFunc()
	return &transport{
		roots: sync.OnceValue(func() *x509.CertPool { return rootCAs(opts.CAs) }),
		Transport: &http.Transport{
			Proxy:           func(r *http.Request) (*url.URL, error) { return proxy(r.URL) },
			DialContext:     opts.Dial,
			TLSClientConfig: &tls.Config{MinVersion: tls.VersionTLS12},
			// Go would otherwise unpack a gzip layer that a CDN labels as encoded.
			DisableCompression:    true,
			TLSHandshakeTimeout:   2 * dialTimeout,
			ResponseHeaderTimeout: opts.Timeout / 2,
			IdleConnTimeout:       time.Minute,
			MaxIdleConns:          128,
			MaxIdleConnsPerHost:   16,
		},
	}, nil
}

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if t.needsTLS(req) {
		t.loaded.Do(func() { t.TLSClientConfig.RootCAs = t.roots() })
	}
	return t.Transport.RoundTrip(req)
}

func (t *transport) needsTLS(req *http.Request) bool {
	if req.URL.Scheme != "http" || t.Proxy == nil {
		return req.URL.Scheme != "http"
	}
	proxy, _ := t.Proxy(req) // the round trip reports the error
	return proxy != nil && proxy.Scheme == "https"
}

// rootCAs returns the system's roots, or Mozilla's where it has none, and the
// extra ones. Importing x509roots/fallback would do the former, but parses its
// certificates whenever any command starts.
func rootCAs(extra []byte) *x509.CertPool {
	pool, err := x509.SystemCertPool()
	if err != nil || pool.Equal(x509.NewCertPool()) {
		pool = fallbackRoots()
	}
	pool.AppendCertsFromPEM(extra)
	return pool
}

func fallbackRoots() *x509.CertPool {
	pool := x509.NewCertPool()
	for root := range bundle.Roots() {
		if cert, err := x509.ParseCertificate(root.Certificate); err == nil {
			pool.AddCertWithConstraint(cert, root.Constraint)
		}
	}
	return pool
}
