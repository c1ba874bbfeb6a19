package pods

import (
	"maps"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/server/projects"
)

// registry is an entry of containers-registries.conf(5), which clients built on containers/image read.
type registry struct {
	Prefix   string   `toml:"prefix"`
	Location string   `toml:"location"`
	Insecure bool     `toml:"insecure,omitempty"`
	Mirrors  []mirror `toml:"mirror,omitempty"`
}

type mirror struct {
	Location string `toml:"location"`
	Insecure bool   `toml:"insecure,omitempty"`
}

// registriesConf returns the drop-in for a node's containers. With it, such clients find
// kreg's own names, and need neither DNS nor the CA for the registries that kreg knows.
func (s *Service) registriesConf(n *node, project projects.Project) (string, error) {
	hosts, err := s.registryHosts(project)
	if err != nil {
		return "", err
	}
	byPrefix := map[string]registry{}
	for host := range hosts {
		if project.Policy.IsDirect(host) {
			continue
		}
		// As a mirror, so that a client whose login kreg lacks goes on to give it to the gateway.
		folder, _, _ := strings.Cut(imageref.Repository(host, "any"), "/")
		kreg := mirror{Location: n.endpoint + "/" + folder, Insecure: true}
		byPrefix[host] = registry{Prefix: host, Location: host, Mirrors: []mirror{kreg}}
	}
	for _, host := range []string{n.home, strings.Replace(n.home, "localhost:", "127.0.0.1:", 1), n.endpoint} {
		byPrefix[host] = registry{Prefix: host, Location: n.endpoint, Insecure: true}
	}

	var conf struct {
		Registries []registry `toml:"registry"`
	}
	for _, prefix := range slices.Sorted(maps.Keys(byPrefix)) {
		conf.Registries = append(conf.Registries, byPrefix[prefix])
	}
	text, err := toml.Marshal(conf)
	return string(text), err
}
