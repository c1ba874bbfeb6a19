package control

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/base/version"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/server/store"
	"github.com/kreg-dev/kreg/internal/upstream"
)

const settingsFile = "settings.json"

// Settings returns the settings in force, without credentials.
func (c *Control) Settings(context.Context) (api.Settings, error) {
	settings := *c.inForce.Load()
	settings.Upstreams = maps.Clone(settings.Upstreams)
	for host, u := range settings.Upstreams {
		settings.Upstreams[host] = api.Upstream{URL: u.URL}
	}
	if settings.Parent != nil {
		settings.Parent = &api.Upstream{URL: settings.Parent.URL}
	}
	return settings, nil
}

// AllowsHost reports whether the user lets clients reach kreg by this name.
func (c *Control) AllowsHost(name string) bool {
	return slices.ContainsFunc(c.inForce.Load().AllowedHosts, func(allowed string) bool { return strings.EqualFold(allowed, name) })
}

// SetSettings replaces the stored settings and applies them, or changes nothing.
func (c *Control) SetSettings(_ context.Context, settings api.Settings) error {
	settings, err := normalize(settings)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if settings, err = withoutOverlay(settings, c.overlay, c.stored); err != nil {
		return err
	}
	for host, u := range settings.Upstreams {
		settings.Upstreams[host] = keepCredentials(host, u, c.stored.Upstreams[host])
	}
	if settings.Parent != nil {
		settings.Parent = new(keepCredentials("", *settings.Parent, *cmp.Or(c.stored.Parent, new(api.Upstream))))
	}
	return c.apply(settings, func() error { return c.store.WriteState(settingsFile, settings) })
}

func (c *Control) loadSettings() error {
	var stored api.Settings
	if err := c.store.ReadState(settingsFile, &stored); err != nil {
		return err
	}
	return c.apply(stored, func() error { return nil })
}

// apply puts stored in force once it is known to work and save has succeeded.
func (c *Control) apply(stored api.Settings, save func() error) error {
	settings := withOverlay(stored, c.overlay)
	opts := upstream.Options{Upstreams: map[string]upstream.Upstream{}, CAs: []byte(settings.CAs), UserAgent: "kreg/" + version.String()}
	for host, u := range settings.Upstreams {
		opts.Upstreams[host] = toUpstream(u)
	}
	if settings.Parent != nil {
		opts.Parent = toUpstream(*settings.Parent)
	}
	client, err := upstream.New(opts)
	if err != nil {
		return invalidf("%w", err)
	}
	if err := save(); err != nil {
		return err
	}
	if settings.Offline {
		client = nil
	}
	c.stored = stored
	c.inForce.Store(&settings)
	c.cache.SetClient(client)
	return nil
}

func toUpstream(u api.Upstream) upstream.Upstream {
	return upstream.Upstream{URL: u.URL, Credential: upstream.Credential(*cmp.Or(u.Credentials, new(api.Credentials)))}
}

// normalize returns a copy of settings with each upstream under the host that repositories have.
func normalize(settings api.Settings) (api.Settings, error) {
	upstreams := make(map[string]api.Upstream, len(settings.Upstreams))
	for name, u := range settings.Upstreams {
		repo := imageref.Repository(name, "x/y")
		host, path, ok := imageref.SplitRepository(repo)
		if !ok || path != "x/y" || store.CheckRepository(repo) != nil {
			return settings, invalidf("upstream %q is not a registry host; write it as in an image's name, such as quay.io or host:5000", name)
		}
		upstreams[host] = u
	}
	settings.Upstreams = upstreams
	if settings.Parent != nil && settings.Parent.URL == "" {
		settings.Parent = nil
	}
	for _, host := range settings.AllowedHosts {
		if host == "" || strings.ContainsAny(host, ":/* ") {
			return settings, invalidf("allowed host %q is not a plain name, such as kreg.ci.example.com", host)
		}
	}
	return settings, nil
}

// keepCredentials carries a stored login over while it would go to the same server.
func keepCredentials(host string, next, stored api.Upstream) api.Upstream {
	server := func(u api.Upstream) string {
		address, err := upstream.ParseURL(cmp.Or(u.URL, upstream.DefaultURL(host)))
		if err != nil {
			return u.URL
		}
		return address.Scheme + "://" + address.Host
	}
	if next.Credentials == nil && server(next) == server(stored) {
		next.Credentials = stored.Credentials
	}
	return withoutEmptyLogin(next)
}
