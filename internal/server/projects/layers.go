package projects

import (
	"cmp"
	"maps"
	"slices"

	"github.com/kreg-dev/kreg/internal/api"
)

// inForce returns a project's settings from all layers. The strongest is the
// overlay, then the daemon's, the project's own and those of no project.
func (s *Set) inForce(stored state, dir string) api.Settings {
	return outrank(s.overlay, stored.merged(dir))
}

// merged returns a project's settings from the layers that are stored.
func (s state) merged(dir string) api.Settings {
	settings := s.settings[api.NoProject]
	if dir != api.NoProject {
		settings = layer(s.settings[dir], settings)
	}
	return outrank(s.daemon, settings)
}

// layer lays upper over lower. Lists add up.
func layer(upper, lower api.Settings) api.Settings {
	settings := api.Settings{
		Offline:      upper.Offline || lower.Offline,
		Upstreams:    copyOf(lower.Upstreams),
		Parent:       cmp.Or(upper.Parent, lower.Parent),
		Direct:       union(lower.Direct, upper.Direct),
		CAs:          upper.CAs + lower.CAs,
		AllowedHosts: union(lower.AllowedHosts, upper.AllowedHosts),
		Overrides:    copyOf(lower.Overrides),
	}
	maps.Copy(settings.Upstreams, upper.Upstreams)
	maps.Copy(settings.Overrides, upper.Overrides)
	return settings
}

// outrank is layer for settings of the daemon. Where they have no login, that of lower for the same server is used.
func outrank(upper, lower api.Settings) api.Settings {
	upper.Upstreams = copyOf(upper.Upstreams)
	for host, u := range upper.Upstreams {
		upper.Upstreams[host] = withoutEmptyLogin(u)
	}
	if upper.Parent != nil {
		upper.Parent = new(withoutEmptyLogin(*upper.Parent))
	}
	return layer(keepLogins(upper, lower), lower)
}

// daemonPart returns the settings that hold for all projects.
func daemonPart(settings api.Settings) api.Settings {
	part := api.Settings{
		Offline:      settings.Offline,
		AllowedHosts: settings.AllowedHosts,
		Overrides:    settings.Overrides,
		Upstreams:    map[string]api.Upstream{},
	}
	for name := range settings.Overrides {
		host, _ := canonicalHost(name)
		if u, ok := settings.Upstreams[host]; ok {
			part.Upstreams[host] = u
		}
	}
	return part
}

func union(first, second []string) []string { return slices.Concat(first, without(second, first)) }

func without(all, some []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(s string) bool { return slices.Contains(some, s) })
}
