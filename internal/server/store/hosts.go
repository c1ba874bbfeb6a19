package store

import (
	"slices"

	"github.com/kreg-dev/kreg/internal/image/imageref"
)

// Hosts returns the upstreams that have a repository here, as HOST or HOST:PORT.
func (s *Store) Hosts() ([]string, error) {
	dirs, err := listDir(s.repoPath(""))
	if err != nil {
		return nil, err
	}
	var hosts []string
	for _, dir := range dirs {
		host, _, ok := imageref.SplitRepository(dir + "/")
		if !ok || !validComponent(dir) {
			continue
		}
		below, err := listDir(s.repoPath(dir))
		if err != nil {
			return nil, err
		}
		// One of kreg's own repositories may be named like a host.
		if slices.ContainsFunc(below, validComponent) {
			hosts = append(hosts, host)
		}
	}
	return hosts, nil
}
