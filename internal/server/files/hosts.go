package files

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/kreg-dev/kreg/internal/api/artifact"
	"github.com/kreg-dev/kreg/internal/server/projects"
	"github.com/kreg-dev/kreg/internal/server/store"
)

// hostIndex remembers the hosts of stored files. A tag is the hash of an address, so each is read once.
type hostIndex struct {
	mu     sync.Mutex
	byRepo map[string]*repoHosts
}

type repoHosts struct {
	// tags are those that have been read, sorted.
	tags  []string
	hosts map[string]bool
}

// Hosts returns the hosts, as HOST or HOST:PORT, of the stored files that a project may read.
// It may go on naming a host whose last file has been removed.
func (f *Files) Hosts(ctx context.Context, project projects.Project) ([]string, error) {
	f.hosts.mu.Lock()
	defer f.hosts.mu.Unlock()
	if f.hosts.byRepo == nil {
		f.hosts.byRepo = map[string]*repoHosts{}
	}
	var hosts []string
	for _, repo := range []string{artifact.PrivateTo(project.Dir), artifact.Shared} {
		tags, err := f.store.Tags(ctx, repo)
		if errors.Is(err, store.ErrNotFound) {
			continue
		}
		if err != nil {
			return nil, err
		}
		hosts = slices.AppendSeq(hosts, maps.Keys(f.indexHosts(repo, tags)))
	}
	return hosts, nil
}

// indexHosts reads the tags of a repository that are new, and returns all of its hosts.
func (f *Files) indexHosts(repo string, tags []string) map[string]bool {
	known := f.hosts.byRepo[repo]
	if known == nil {
		known = &repoHosts{hosts: map[string]bool{}}
		f.hosts.byRepo[repo] = known
	}
	if slices.Equal(known.tags, tags) {
		return known.hosts
	}
	var read []string
	for _, tag := range tags {
		if _, isKnown := slices.BinarySearch(known.tags, tag); !isKnown {
			host, ok := f.hostOf(repo, tag)
			if !ok {
				continue // It is damaged, or still being written.
			}
			known.hosts[host] = true
		}
		read = append(read, tag)
	}
	known.tags = read
	return known.hosts
}

func (f *Files) hostOf(repo, name string) (host string, ok bool) {
	tag, err := f.store.Tag(repo, name)
	if err != nil {
		return "", false
	}
	digests := tag.AllCached()
	if len(digests) == 0 {
		return "", false
	}
	m, err := f.store.Manifest(store.Ref{Repo: repo, Digest: digests[0]})
	if err != nil {
		return "", false
	}
	// A tag that is no entry, such as a pin's in a parent, has no host.
	entry, _ := artifact.ParseEntry(m.Body)
	return entry.Host(), true
}
