package control

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/kreg-dev/kreg/internal/api"
)

// withOverlay returns the settings in force. An overlay with no login of its own uses the stored one.
func withOverlay(stored, overlay api.Settings) api.Settings {
	settings := api.Settings{
		Offline:      stored.Offline || overlay.Offline,
		Upstreams:    map[string]api.Upstream{},
		Parent:       stored.Parent,
		Overrides:    stored.Overrides,
		Direct:       slices.Concat(stored.Direct, without(overlay.Direct, stored.Direct)),
		CAs:          overlay.CAs + stored.CAs,
		AllowedHosts: slices.Concat(stored.AllowedHosts, without(overlay.AllowedHosts, stored.AllowedHosts)),
	}
	maps.Copy(settings.Upstreams, stored.Upstreams)
	for host, u := range overlay.Upstreams {
		settings.Upstreams[host] = keepCredentials(host, withoutEmptyLogin(u), stored.Upstreams[host])
	}
	if overlay.Parent != nil {
		settings.Parent = new(keepCredentials("", withoutEmptyLogin(*overlay.Parent), *cmp.Or(stored.Parent, new(api.Upstream))))
	}
	return settings
}

func withoutEmptyLogin(u api.Upstream) api.Upstream {
	if !hasLogin(u) {
		u.Credentials = nil
	}
	return u
}

func hasLogin(u api.Upstream) bool {
	return u.Credentials != nil && *u.Credentials != api.Credentials{}
}

// withoutOverlay takes out of next what a client read from the overlay and sent back.
func withoutOverlay(next, overlay, stored api.Settings) (api.Settings, error) {
	fixed := func(what string) error {
		return refusal{http.StatusConflict, fmt.Errorf("`kreg serve` was started with %s; restart it to change that", what)}
	}
	if overlay.Offline {
		if !next.Offline {
			return next, fixed("--offline")
		}
		next.Offline = stored.Offline
	}
	for host, u := range overlay.Upstreams {
		sent, ok := next.Upstreams[host]
		if ok && sent.URL != u.URL {
			return next, fixed("its own address for " + host)
		}
		if hasLogin(sent) {
			continue
		}
		delete(next.Upstreams, host)
		if old, ok := stored.Upstreams[host]; ok {
			next.Upstreams[host] = old
		}
	}
	if overlay.Parent != nil {
		if next.Parent != nil && next.Parent.URL != overlay.Parent.URL {
			return next, fixed("its own parent")
		}
		if next.Parent == nil || !hasLogin(*next.Parent) {
			next.Parent = stored.Parent
		}
	}
	next.Direct = without(next.Direct, without(overlay.Direct, stored.Direct))
	next.AllowedHosts = without(next.AllowedHosts, without(overlay.AllowedHosts, stored.AllowedHosts))
	next.CAs = strings.TrimPrefix(next.CAs, overlay.CAs)
	return next, nil
}

func without(all, some []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(s string) bool { return slices.Contains(some, s) })
}
