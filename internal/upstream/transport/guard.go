package transport

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"syscall"
	"time"

	"github.com/kreg-dev/kreg/internal/image/imageref"
)

// ErrPrivate is the guard's refusal.
var ErrPrivate = errors.New("kreg goes there only for an upstream that you name; " +
	"add its host to upstreams: in kreg.yaml, or use kreg up --upstream HOST=URL")

// guard is the transport for hosts that the user has not named. Any pod can
// make kreg ask for any host, so these, their redirects and their token
// services must not lead into the networks around kreg.
type guard struct {
	// direct checks each address as it connects, so that a name cannot resolve
	// to one address for the check and to another for the connection.
	direct  *lazyTLS
	proxied *lazyTLS
	lookup  func(ctx context.Context, network, host string) ([]netip.Addr, error)
}

func (g *guard) RoundTrip(req *http.Request) (*http.Response, error) {
	proxy, err := g.proxied.Proxy(req)
	if err != nil {
		return nil, err
	}
	if proxy == nil {
		return g.direct.RoundTrip(req)
	}
	if err := g.checkName(req.Context(), req.URL.Hostname()); err != nil {
		return nil, err
	}
	return g.proxied.RoundTrip(req)
}

// checkName decides about a host that the proxy will connect to. Behind a
// proxy, public names often do not resolve at all, so such a name passes.
func (g *guard) checkName(ctx context.Context, host string) error {
	if ip, err := netip.ParseAddr(host); err == nil {
		return checkAddress(ip)
	}
	if imageref.IsLoopback(host) {
		return fmt.Errorf("%s is a loopback name: %w", host, ErrPrivate)
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	ips, _ := g.lookup(ctx, "ip", host)
	for _, ip := range ips {
		if err := checkAddress(ip); err != nil {
			return err
		}
	}
	return nil
}

func checkConnection(_, address string, _ syscall.RawConn) error {
	addr, err := netip.ParseAddrPort(address)
	if err != nil {
		return err
	}
	return checkAddress(addr.Addr())
}

func checkAddress(ip netip.Addr) error {
	if kind := addressKind(ip); kind != "" {
		return fmt.Errorf("%s is a %s address: %w", ip, kind, ErrPrivate)
	}
	return nil
}

// addressKind says why an address is not public, or returns "".
func addressKind(ip netip.Addr) string {
	ip = ip.Unmap().WithZone("")
	within := func(prefix string) bool { return netip.MustParsePrefix(prefix).Contains(ip) }
	switch {
	case within("64:ff9b::/96"): // NAT64 reaches the IPv4 address in the last four bytes.
		embedded := [4]byte(ip.AsSlice()[12:])
		return addressKind(netip.AddrFrom4(embedded))
	case ip.IsLoopback(), ip.IsUnspecified(), within("0.0.0.0/8"):
		return "loopback"
	case ip.IsLinkLocalUnicast():
		return "link-local"
	case ip.IsPrivate(), within("100.64.0.0/10"), within("fec0::/10"), within("64:ff9b:1::/48"):
		return "private"
	case !ip.IsGlobalUnicast():
		return "multicast or broadcast"
	}
	return ""
}
