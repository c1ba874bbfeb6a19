// Package record keeps each project's bounded record of what was pulled, and from where.
//
// A pull is many requests. The record has a row for the name that a client
// asked for, and charges to it the manifests and blobs that the name leads to.
package record

import (
	"cmp"
	"sync"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/server/store"
)

// defaultMaxRows bounds one project's record.
const defaultMaxRows = 50_000

// Recorder holds the records of all projects. It is safe for concurrent use.
type Recorder struct {
	store   *store.Store
	log     logrus.FieldLogger
	maxRows int

	// disk is held while files are read or written. It is taken before mu.
	disk sync.Mutex

	mu sync.Mutex
	// records are those in memory, by project.
	records  map[string]*record
	uses     uint64
	clusters clusters
	timer    *time.Timer // not nil while a save is due
	closed   bool
}

// Open returns the recorder of a data directory. maxRows may be zero for the default.
func Open(s *store.Store, log logrus.FieldLogger, maxRows int) (*Recorder, error) {
	r := &Recorder{store: s, log: log, maxRows: cmp.Or(maxRows, defaultMaxRows), records: map[string]*record{}}
	if err := r.loadClusters(); err != nil {
		return nil, err
	}
	return r, nil
}

// lock returns a project's record. The caller must unlock r.mu.
func (r *Recorder) lock(project string) *record {
	for {
		r.mu.Lock()
		if found := r.records[project]; found != nil {
			r.uses++
			found.lastUse = r.uses
			return found
		}
		r.mu.Unlock()
		r.load(project)
	}
}

// update changes a project's record, and has it saved soon.
func (r *Recorder) update(project string, change func(*record)) {
	found := r.lock(project)
	defer r.mu.Unlock()
	change(found)
	found.unsaved = true
	r.scheduleSave()
}

// View returns what a project has fetched.
func (r *Recorder) View(project string) View {
	found := r.lock(project)
	defer r.mu.Unlock()
	return View{found.snapshot()}
}

// Record is View's rows, all at once.
func (r *Recorder) Record(project string) api.Record { return r.View(project).Record() }

// Len returns the number of a project's rows, including those that a reset has kept.
func (r *Recorder) Len(project string) int {
	found := r.lock(project)
	defer r.mu.Unlock()
	return len(found.rows) + len(found.earlier) + len(found.nodeImages)
}

// Add counts pulls that did not pass through the registry.
func (r *Recorder) Add(project string, tallies []*Tally, pulls []api.Pull) error {
	rows, err := parseRows(pulls)
	if err != nil {
		return err
	}
	r.updateAll(project, tallies, func(found *record) { found.adopt(snapshot{rows: rows}) })
	return r.Save()
}

// Reset starts a project's record again.
func (r *Recorder) Reset(project string, reset api.Reset) error {
	nodeImages, err := parseRows(reset.NodeImages)
	if err != nil {
		return err
	}
	r.update(project, func(found *record) {
		if reset.Cluster != "" {
			found.resetCluster(clip(reset.Cluster))
		} else {
			found.resetAll(reset.Shared)
		}
		found.adopt(snapshot{nodeImages: nodeImages})
	})
	return r.Save()
}

// Adopt moves all that is recorded for no project into a project's record.
// The clusters in it belong to that project from now on.
func (r *Recorder) Adopt(project string) {
	var unowned snapshot
	r.update(api.NoProject, func(found *record) {
		unowned = found.snapshot()
		found.clear()
	})
	r.update(project, func(found *record) {
		found.adopt(unowned)
		for _, row := range unowned.rows {
			r.seeCluster(row.cluster, project)
		}
	})
	r.saveOrWarn()
}

// Forget drops a project's record, and that its clusters were seen.
func (r *Recorder) Forget(project string) error {
	r.update(project, func(found *record) {
		found.clear()
		r.clusters.forget(project)
	})
	return r.Save()
}
