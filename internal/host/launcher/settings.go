package launcher

import (
	"fmt"
	"maps"
	"slices"

	"github.com/kreg-dev/kreg/internal/api"
)

// SameRoutes reports whether two settings send pulls the same way.
func SameRoutes(a, b api.Settings) bool {
	return maps.Equal(upstreamURLs(a), upstreamURLs(b)) && slices.Equal(a.Direct, b.Direct) && a.CAs == b.CAs
}

// upstreamURLs returns the URL of each named upstream, and of the parent.
func upstreamURLs(settings api.Settings) map[string]string {
	urls := map[string]string{}
	for host, upstream := range settings.Upstreams {
		urls[host] = upstream.URL
	}
	if settings.Parent != nil {
		urls["the parent"] = settings.Parent.URL
	}
	return urls
}

// CheckReachable refuses an upstream that a container would look for in itself.
func CheckReachable(settings api.Settings, runtime Runtime) error {
	if runtime != Container {
		return nil
	}
	urls := upstreamURLs(settings)
	for _, host := range slices.Sorted(maps.Keys(urls)) {
		if isLoopbackURL(urls[host]) {
			return fmt.Errorf("%s is mapped to %s, but %s", host, urls[host], loopbackAdvice)
		}
	}
	return nil
}

const loopbackAdvice = "inside the registry's container that address is the container itself. Use one of:\n" +
	"  - the name of a container on the kind network, such as http://my-mock:5000\n" +
	"  - an address of this machine that containers reach: " +
	"the kind network's gateway, or host.docker.internal on Docker Desktop\n" +
	"  - `kreg up --runtime process`, if no cluster needs the registry"
