package projects

import (
	"strings"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/server/store"
	"github.com/kreg-dev/kreg/internal/upstream"
)

// Settings returns the settings in force for a project, without logins.
func (s *Set) Settings(dir string) api.Settings {
	return withoutLogins(s.inForce(s.current.Load().state, dir))
}

// SetSettings replaces what Settings returns for a project, or changes nothing.
// Every cached tag is then due for a check.
func (s *Set) SetSettings(dir string, sent api.Settings) error {
	sent, err := normalize(sent)
	if err != nil {
		return err
	}
	return s.update(updateOptions{reconnect: true}, func(next *state) error {
		if err := checkOverlay(sent, s.overlay); err != nil {
			return err
		}
		stored := withoutLogins(next.merged(dir))
		next.distribute(dir, withoutOverlay(sent, s.overlay, stored))
		next.warnings = nil
		return nil
	})
}

// normalize checks settings, and returns a copy with each upstream under the host that repositories have.
func normalize(settings api.Settings) (api.Settings, error) {
	upstreams := make(map[string]api.Upstream, len(settings.Upstreams))
	for name, u := range settings.Upstreams {
		host, ok := canonicalHost(name)
		if !ok {
			return api.Settings{}, invalidf("upstream %q is not a registry host; "+
				"write it as in an image's name, such as quay.io or host:5000", name)
		}
		upstreams[host] = u
	}
	settings.Upstreams = upstreams
	if parentOf(settings).URL == "" {
		settings.Parent = nil
	}
	for _, host := range settings.AllowedHosts {
		if host == "" || strings.ContainsAny(host, ":/* ") {
			return api.Settings{}, invalidf("allowed host %q is not a plain name, such as kreg.ci.example.com", host)
		}
	}

	// Checked on their own, since a stronger layer may hide a mistake until it is gone.
	client, err := upstream.New(upstreamOptions(settings))
	if err != nil {
		return api.Settings{}, InvalidError{err}
	}
	client.Close()
	return settings, nil
}

func canonicalHost(name string) (host string, ok bool) {
	const anyPath = "x/y"
	repo := imageref.Repository(name, anyPath)
	host, path, ok := imageref.SplitRepository(repo)
	return host, ok && path == anyPath && store.CheckRepository(repo) == nil
}
