package transport

import (
	"context"
	"errors"
	"net/netip"
	"strings"
	"testing"
)

// The decision alone: nothing here is dialled.
func TestGuardDecision(t *testing.T) {
	for address, want := range map[string]string{
		"127.0.0.1": "loopback", "127.8.9.1": "loopback", "::1": "loopback", "::ffff:127.0.0.1": "loopback",
		"0.0.0.0": "loopback", "::": "loopback", "64:ff9b::7f00:1": "loopback",
		"10.1.2.3": "private", "172.18.0.2": "private", "192.168.1.1": "private", "100.64.0.1": "private",
		"fc00:f853::2": "private", "::ffff:10.0.0.1": "private",
		"169.254.7.7": "link-local", "fe80::1%eth0": "link-local",
		"224.0.0.1": "multicast", "255.255.255.255": "broadcast",
		"203.0.113.7": "", "172.32.0.1": "", "2001:db8::1": "", "64:ff9b::cb00:7107": "",
	} {
		err := checkConnection("tcp", netip.AddrPortFrom(netip.MustParseAddr(address), 443).String(), nil)
		if errors.Is(err, ErrPrivate) != (want != "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", address, err, want)
		}
	}
}

func TestGuardDecisionBehindProxy(t *testing.T) {
	g := guard{lookup: func(_ context.Context, _, host string) ([]netip.Addr, error) {
		public, private := netip.MustParseAddr("203.0.113.7"), netip.MustParseAddr("10.0.0.1")
		return map[string][]netip.Addr{"public.test": {public}, "mixed.test": {public, private}}[host], nil
	}}
	for host, refused := range map[string]bool{
		"public.test": false, "unknown.test": false, "203.0.113.7": false,
		"mixed.test": true, "10.0.0.1": true, "LocalHost.": true, "a.localhost": true,
	} {
		if err := g.checkName(t.Context(), host); errors.Is(err, ErrPrivate) != refused {
			t.Errorf("%s: got %v, want refused=%t", host, err, refused)
		}
	}
}
