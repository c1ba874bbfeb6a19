package projects

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/artifact"
	"github.com/kreg-dev/kreg/internal/server/cache"
	"github.com/kreg-dev/kreg/internal/server/store"
	"github.com/kreg-dev/kreg/internal/upstream"
)

// mirrorsOf says whose cached tags answer a project, given its own settings, those
// in force for it, and those in force for all others.
//
// A mirror is named by the servers that the project asks and the others do not. So
// what the daemon's own upstream answered is for every project, wherever that
// upstream is moved to, and what a project's server answered is only for the
// projects that name it.
func mirrorsOf(own, inForce, shared api.Settings) cache.Mirrors {
	parent := unlessEqual(parentAddress(inForce), parentAddress(shared))
	mirrors := cache.Mirrors{ByHost: map[string][]string{}, Default: distinct(parent, store.NoMirror)}
	for host, u := range own.Upstreams {
		server := unlessEqual(address(host, inForce.Upstreams[host]), address(host, shared.Upstreams[host]))
		asked := mirrorName(parent, server)
		// What the project's server answered before --upstream outranked it.
		outranked := mirrorName(parent, address(host, u))
		mirrors.ByHost[host] = distinct(asked, parent, store.NoMirror, outranked)
	}
	if len(own.Upstreams) > 0 {
		mirrors.ByHost[artifact.Host] = mirrorsOfFiles(mirrors)
	}
	return mirrors
}

// mirrorsOfFiles returns all of a project's mirrors, since one repository has the files of every host.
func mirrorsOfFiles(mirrors cache.Mirrors) []string {
	var own []string
	for _, host := range slices.Sorted(maps.Keys(mirrors.ByHost)) {
		own = append(own, without(mirrors.ByHost[host], mirrors.Default)...)
	}
	return distinct(append(own, mirrors.Default...)...)
}

func mirrorName(parent, server string) string { return strings.TrimSpace(parent + " " + server) }

func unlessEqual(value, usual string) string {
	if value == usual {
		return ""
	}
	return value
}

func distinct(values ...string) []string {
	var kept []string
	for _, value := range values {
		if !slices.Contains(kept, value) {
			kept = append(kept, value)
		}
	}
	return kept
}

// address returns the one spelling of where an upstream is.
func address(host string, u api.Upstream) string {
	parsed, err := upstream.ParseURL(cmp.Or(u.URL, upstream.DefaultURL(host)))
	if err != nil {
		return u.URL
	}
	return parsed.String()
}

func parentAddress(settings api.Settings) string {
	if settings.Parent == nil {
		return ""
	}
	return address("", *settings.Parent)
}
