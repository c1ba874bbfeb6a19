package egress

import (
	"net/url"
	"strings"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/base/version"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/upstream"
)

// Options returns what a command needs to reach upstreams as the daemon would,
// but with the user's logins. home is the daemon's.
func Options(settings api.Settings, logins Logins, home imageref.Home) upstream.Options {
	opts := upstream.Options{
		Upstreams:    map[string]upstream.Upstream{},
		CAs:          []byte(settings.CAs),
		Proxy:        httpproxy.FromEnvironment(),
		UserAgent:    "kreg/" + version.String(),
		AllowPrivate: true,
		Keychain:     logins.For,
		Log:          logins.Log,
		// A command pays for a silent host once, however many images it has there.
		OutageMemory: 15 * time.Minute,
	}
	var hostnames []string
	for host, u := range settings.Upstreams {
		opts.Upstreams[host] = upstream.Upstream{URL: u.URL}
		hostnames = append(hostnames, hostnameOf(host, u.URL))
	}
	if settings.Parent != nil {
		opts.Parent.URL = settings.Parent.URL
		hostnames = append(hostnames, hostnameOf("", settings.Parent.URL))
	}
	for _, hostname := range hostnames {
		if isContainerName(hostname) {
			opts.Proxy.NoProxy += "," + hostname
		}
	}
	d := &dialer{named: hostnames}
	if home.Alias == "" { // Otherwise something else runs the daemon, under a name of its own.
		d.daemon = home.ContainerName()
	}
	opts.Dial = d.dial
	return opts
}

// hostnameOf is serverOf without the port.
func hostnameOf(host, address string) string {
	server := url.URL{Host: serverOf(host, address)}
	return server.Hostname()
}

// isContainerName reports whether only an engine is likely to know a host name.
func isContainerName(hostname string) bool {
	switch hostname {
	case "", "localhost":
		return false
	case "host.docker.internal", "host.containers.internal":
		return true
	}
	return !strings.ContainsAny(hostname, ".:") || strings.HasSuffix(hostname, ".kind")
}
