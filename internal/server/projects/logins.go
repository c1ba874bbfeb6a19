package projects

import (
	"cmp"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/upstream"
)

func hasLogin(u api.Upstream) bool {
	return u.Credentials != nil && *u.Credentials != api.Credentials{}
}

func withoutEmptyLogin(u api.Upstream) api.Upstream {
	if !hasLogin(u) {
		u.Credentials = nil
	}
	return u
}

// withoutLogins returns a copy of settings that is fit to send.
func withoutLogins(settings api.Settings) api.Settings {
	settings.Upstreams = copyOf(settings.Upstreams)
	for host, u := range settings.Upstreams {
		settings.Upstreams[host] = api.Upstream{URL: u.URL}
	}
	if settings.Parent != nil {
		settings.Parent = &api.Upstream{URL: settings.Parent.URL}
	}
	return settings
}

// keepLogins returns a copy of next in which what says nothing of a login has the stored one.
func keepLogins(next, stored api.Settings) api.Settings {
	next.Upstreams = copyOf(next.Upstreams)
	for host, u := range next.Upstreams {
		next.Upstreams[host] = keepLogin(host, u, stored.Upstreams[host])
	}
	if next.Parent != nil {
		next.Parent = new(keepLogin("", *next.Parent, parentOf(stored)))
	}
	return next
}

// keepLogin carries a stored login over while it would go to the same server.
func keepLogin(host string, next, stored api.Upstream) api.Upstream {
	if next.Credentials == nil && serverOf(host, next) == serverOf(host, stored) {
		next.Credentials = stored.Credentials
	}
	return withoutEmptyLogin(next)
}

func serverOf(host string, u api.Upstream) string {
	parsed, err := upstream.ParseURL(cmp.Or(u.URL, upstream.DefaultURL(host)))
	if err != nil {
		return u.URL
	}
	return parsed.Scheme + "://" + parsed.Host
}

// parentOf returns the zero Upstream if there is no parent.
func parentOf(settings api.Settings) api.Upstream {
	if settings.Parent == nil {
		return api.Upstream{}
	}
	return *settings.Parent
}
