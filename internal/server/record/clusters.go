package record

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/server/store"
)

const (
	clustersFile = "clusters.json"
	// maxClusters bounds the clusters whose project is remembered. The least recently seen go.
	maxClusters = 1000
)

// clusters remembers under which project each cluster was seen.
type clusters struct {
	byName  map[string]*cluster
	clock   uint64
	unsaved bool
}

type cluster struct {
	Name     string `json:"name"`
	Project  string `json:"project"`
	lastSeen uint64
}

func byLastSeen(a, b *cluster) int { return cmp.Compare(a.lastSeen, b.lastSeen) }

func (c *clusters) see(name, project string) {
	found := c.byName[name]
	if found == nil && len(c.byName) >= maxClusters {
		oldest := slices.MinFunc(slices.Collect(maps.Values(c.byName)), byLastSeen)
		delete(c.byName, oldest.Name)
	}
	if found == nil || found.Project != project {
		found = &cluster{Name: strings.Clone(name), Project: strings.Clone(project)}
		c.byName[found.Name] = found
		c.unsaved = true
	}
	c.clock++
	found.lastSeen = c.clock
}

func (c *clusters) forget(project string) {
	maps.DeleteFunc(c.byName, func(_ string, found *cluster) bool { return found.Project == project })
	c.unsaved = true
}

// SeeCluster notes that a cluster has named its project.
func (r *Recorder) SeeCluster(name, project string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.seeCluster(clip(name), project)
}

// ProjectOfCluster returns the project under which a cluster was seen before.
// If there is none, that is fallback from now on.
func (r *Recorder) ProjectOfCluster(name, fallback string) string {
	name = clip(name)
	r.mu.Lock()
	defer r.mu.Unlock()
	project := fallback
	if found := r.clusters.byName[name]; found != nil {
		project = found.Project
	}
	r.seeCluster(name, project)
	return project
}

func (r *Recorder) seeCluster(name, project string) {
	if name == "" || project == api.NoProject {
		return
	}
	r.clusters.see(name, project)
	if r.clusters.unsaved {
		r.scheduleSave()
	}
}

func (r *Recorder) loadClusters() error {
	saved, err := store.ReadState[[]cluster](r.store, clustersFile)
	if errors.Is(err, store.ErrDamagedState) {
		r.log.Warnf("%v; run `kreg cluster attach` for each cluster that an older kreg wired", err)
	} else if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	r.clusters.byName = map[string]*cluster{}
	for _, found := range saved {
		r.clusters.see(found.Name, found.Project)
	}
	r.clusters.unsaved = false
	return nil
}

func (r *Recorder) saveClusters() error {
	r.mu.Lock()
	if !r.clusters.unsaved {
		r.mu.Unlock()
		return nil
	}
	// Only lastSeen changes in a cluster, and that is not encoded.
	sorted := slices.SortedFunc(maps.Values(r.clusters.byName), byLastSeen)
	r.clusters.unsaved = false
	r.mu.Unlock()

	err := store.WriteState(r.store, clustersFile, sorted)
	if err != nil {
		r.mu.Lock()
		r.clusters.unsaved = true
		r.mu.Unlock()
	}
	return err
}
