package projects

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/opencontainers/go-digest"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/base/version"
	"github.com/kreg-dev/kreg/internal/server/cache"
	"github.com/kreg-dev/kreg/internal/upstream"
)

// snapshot is a state in force. It never changes.
type snapshot struct {
	state
	// shared are the settings in force for a project that has none of its own.
	shared   api.Settings
	views    map[string]*cache.View
	policies map[string]*Policy
	networks networks
}

// networks are by the hash of their settings, so projects that have the same share one.
type networks map[string]*cache.Network

// view gives an unknown project that of no project, which has no pins.
func (s *snapshot) view(dir string) *cache.View {
	if view, ok := s.views[dir]; ok {
		return view
	}
	return s.views[api.NoProject]
}

func (s *snapshot) project(dir string) Project {
	return Project{Dir: dir, View: s.view(dir), Policy: cmp.Or(s.policies[dir], s.policies[api.NoProject])}
}

// newSnapshot takes from reusable the networks whose settings have not changed.
func (s *Set) newSnapshot(stored state, reusable networks) (*snapshot, error) {
	next := &snapshot{
		state:    stored,
		shared:   s.inForce(stored, api.NoProject),
		views:    map[string]*cache.View{},
		policies: map[string]*Policy{},
		networks: networks{},
	}
	dirs := []string{api.NoProject}
	dirs = slices.AppendSeq(dirs, maps.Keys(stored.settings))
	dirs = slices.AppendSeq(dirs, maps.Keys(stored.pins))
	dirs = slices.AppendSeq(dirs, maps.Keys(stored.items))
	for _, dir := range dirs {
		if next.views[dir] != nil {
			continue
		}
		pins, err := parsePins(stored.pins[dir])
		if err != nil {
			return nil, err
		}
		settings := s.inForce(stored, dir)
		network, err := s.network(next, settings, reusable)
		if err != nil {
			return nil, err
		}
		view := &cache.View{Pins: cache.NewPins(pins), Mirrors: mirrorsOf(stored.settings[dir], settings, next.shared)}
		if !settings.Offline {
			view.Network = network
		}
		next.views[dir] = view
		next.policies[dir] = newPolicy(stored.items[dir], settings.Direct)
	}
	return next, nil
}

// network returns next's network for settings, adding it if it is the first with these.
func (s *Set) network(next *snapshot, settings api.Settings, reusable networks) (*cache.Network, error) {
	text, err := json.Marshal(api.Settings{Upstreams: settings.Upstreams, Parent: settings.Parent, CAs: settings.CAs})
	if err != nil {
		return nil, err
	}
	id := digest.FromBytes(text).Encoded()
	network := cmp.Or(next.networks[id], reusable[id])
	if network == nil {
		network, err = s.cache.NewNetwork(id, upstreamOptions(settings))
		if err != nil {
			return nil, InvalidError{err}
		}
	}
	next.networks[id] = network
	return network, nil
}

func upstreamOptions(settings api.Settings) upstream.Options {
	opts := upstream.Options{
		Upstreams: map[string]upstream.Upstream{},
		CAs:       []byte(settings.CAs),
		UserAgent: "kreg/" + version.String(),
	}
	for host, u := range settings.Upstreams {
		opts.Upstreams[host] = toUpstream(u)
	}
	if settings.Parent != nil {
		opts.Parent = toUpstream(*settings.Parent)
	}
	return opts
}

func toUpstream(u api.Upstream) upstream.Upstream {
	converted := upstream.Upstream{URL: u.URL}
	if u.Credentials != nil {
		converted.Credential = upstream.Credential(*u.Credentials)
	}
	return converted
}
