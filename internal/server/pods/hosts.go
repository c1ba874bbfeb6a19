package pods

import (
	"maps"
	"slices"
	"strings"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/artifact"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/server/projects"
)

// hostSet has hosts as HOST or HOST:PORT.
type hostSet map[string]bool

// serves reports whether a project's pods are to find the gateway under a name. A name with
// no dot is a container's. No wildcard is served, since it would answer a mistyped Service.
func (s *Service) serves(project projects.Project, name string) (bool, error) {
	if name == api.PodProbeHost {
		return true, nil
	}
	if !strings.Contains(name, ".") {
		return false, nil
	}
	if direct, ok := project.Policy.DirectHost(name); ok {
		// At its real address, a direct host has all of its ports.
		return s.Projects.Settings(project.Dir).Upstreams[direct].URL != "", nil
	}
	hosts, err := s.registryHosts(project)
	if err != nil {
		return false, err
	}
	if err := s.addFileHosts(hosts, project); err != nil {
		return false, err
	}
	for host := range hosts {
		hostName, _, _ := strings.Cut(host, ":")
		if hostName == name || hostName == imageref.CanonicalHost(name) {
			return true, nil
		}
	}
	return false, nil
}

// registryHosts returns the hosts that a project has named, or that have a pinned or stored image.
func (s *Service) registryHosts(project projects.Project) (hostSet, error) {
	stored, err := s.Store.Hosts()
	if err != nil {
		return nil, err
	}
	hosts := hostSet{}
	named := slices.Collect(maps.Keys(s.Projects.Settings(project.Dir).Upstreams))
	for _, host := range slices.Concat(stored, named) {
		hosts[host] = true
	}
	for _, pin := range project.Pins.Names() {
		host, _, _ := imageref.SplitRepository(pin.Repo)
		hosts[host] = true
	}
	delete(hosts, artifact.Host)
	return hosts, nil
}

// addFileHosts adds the hosts of all else that a project has pinned, or may read in the store.
func (s *Service) addFileHosts(hosts hostSet, project projects.Project) error {
	for _, pin := range project.Policy.Items() {
		hosts[pin.Host()] = true
	}
	stored, err := s.Files.Hosts(s.open, project)
	if err != nil {
		return err
	}
	for _, host := range stored {
		hosts[host] = true
	}
	return nil
}
