package record

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kreg-dev/kreg/internal/server/store"
)

const (
	// saveDelay keeps the disk off the path of a pull. A killed daemon loses this much of the record.
	saveDelay = time.Second
	// saveDelayPerRow keeps the share of time that goes into saving the same for a large record.
	saveDelayPerRow = 200 * time.Microsecond
	// maxLoaded bounds the records in memory. The others wait on disk.
	maxLoaded = 32
)

// load brings a project's record into memory, in place of the least recently used.
func (r *Recorder) load(project string) {
	r.disk.Lock()
	defer r.disk.Unlock()
	r.mu.Lock()
	_, isLoaded := r.records[project]
	r.mu.Unlock()
	if isLoaded {
		return
	}

	loaded := r.read(strings.Clone(project))
	evicted := r.insert(loaded)
	if evicted == nil || !evicted.unsaved {
		return
	}
	if err := writeFile(r.store, evicted.snapshot()); err != nil {
		r.log.Warnf("the record of pulls of %s was not saved: %v", evicted.project, err)
	}
}

// read counts a record that cannot be read as a dropped row, so that no check passes on it.
func (r *Recorder) read(project string) *record {
	loaded := newRecord(project, r.maxRows)
	saved, err := readFile(r.store, fileName(project))
	if err == nil {
		loaded.adopt(saved)
	} else if !errors.Is(err, store.ErrNotFound) {
		r.log.Warnf("the record of pulls of %s is lost: %v; start it again with `kreg report --reset`", project, err)
		loaded.countDropped("", 1)
		loaded.unsaved = true
	}
	return loaded
}

// insert returns the record that had to leave memory, if any.
func (r *Recorder) insert(loaded *record) (evicted *record) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.records) >= maxLoaded {
		all := slices.Collect(maps.Values(r.records))
		evicted = slices.MinFunc(all, func(a, b *record) int { return cmp.Compare(a.lastUse, b.lastUse) })
		delete(r.records, evicted.project)
	}
	loaded.lastUse = r.uses
	r.records[loaded.project] = loaded
	if loaded.unsaved {
		r.scheduleSave()
	}
	return evicted
}

// scheduleSave needs r.mu.
func (r *Recorder) scheduleSave() {
	if r.timer != nil || r.closed {
		return
	}
	delay := saveDelay
	for _, found := range r.records {
		if found.unsaved {
			delay += time.Duration(len(found.rows)+len(found.earlier)) * saveDelayPerRow
		}
	}
	r.timer = time.AfterFunc(delay, r.saveOrWarn)
}

func (r *Recorder) saveOrWarn() {
	if err := r.Save(); err != nil {
		r.log.Warnf("the record of pulls was not saved: %v", err)
	}
}

// SaveAll writes the records in memory to a data directory that has lost them.
func (r *Recorder) SaveAll() error {
	r.mu.Lock()
	r.clusters.unsaved = true
	for _, found := range r.records {
		found.unsaved = true
	}
	r.mu.Unlock()
	return r.Save()
}

// Save writes the changes that are not on disk yet.
func (r *Recorder) Save() error {
	r.disk.Lock()
	defer r.disk.Unlock()
	r.mu.Lock()
	if r.timer != nil {
		r.timer.Stop()
		r.timer = nil
	}
	records := slices.Collect(maps.Values(r.records))
	r.mu.Unlock()

	failures := []error{r.saveClusters()}
	for _, found := range records {
		failures = append(failures, r.save(found))
	}
	return errors.Join(failures...)
}

func (r *Recorder) save(found *record) error {
	r.mu.Lock()
	if !found.unsaved {
		r.mu.Unlock()
		return nil
	}
	changed := found.snapshot()
	found.unsaved = false
	r.mu.Unlock()

	err := writeFile(r.store, changed)
	if err != nil {
		r.mu.Lock()
		found.unsaved = true
		r.mu.Unlock()
	}
	return err
}

// Close saves the records for the last time.
func (r *Recorder) Close() error {
	r.mu.Lock()
	r.closed = true
	r.mu.Unlock()
	return r.Save()
}

// Projects returns up to limit of the projects that have a record, the last changed first.
func (r *Recorder) Projects(limit int) ([]string, error) {
	r.saveOrWarn()
	r.disk.Lock()
	defer r.disk.Unlock()
	names, err := r.store.ListState(recordsDir)
	if err != nil {
		return nil, err
	}
	var projects []string
	for _, name := range names[:min(len(names), limit)] {
		if project, ok := projectOfFile(r.store, name); ok {
			projects = append(projects, project)
		}
	}
	return projects, nil
}
