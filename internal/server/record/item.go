package record

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/opencontainers/go-digest"

	"github.com/kreg-dev/kreg/internal/api"
)

// Tally is the record of one run. It is never saved.
type Tally struct{ record *record }

// NewTally returns an empty tally.
func (r *Recorder) NewTally() *Tally { return &Tally{record: newRecord("", r.maxRows)} }

// Tallied returns what a tally has counted.
func (r *Recorder) Tallied(tally *Tally) View {
	r.mu.Lock()
	defer r.mu.Unlock()
	return View{tally.record.snapshot()}
}

// updateAll makes a change to a project's record and to tallies alike.
func (r *Recorder) updateAll(project string, tallies []*Tally, change func(*record)) {
	r.update(project, func(found *record) {
		change(found)
		for _, tally := range tallies {
			change(tally.record)
		}
	})
}

// Item counts a row that has an Item.
func (r *Recorder) Item(project string, tallies []*Tally, pull api.Pull) {
	r.updateAll(project, tallies, func(found *record) {
		added := itemRow(pull)
		found.merge(found.rows, added)
		if added.class == api.FromCache {
			// A failure that the client's own retry overcame is not worth a report.
			delete(found.rows, rowKey{kind: added.kind, cluster: added.cluster, repo: added.repo, class: api.Failed})
		}
	})
}

// ForgetItem removes the rows of an [api.Item.Key], whatever they say.
func (r *Recorder) ForgetItem(project string, tallies []*Tally, key string) {
	r.updateAll(project, tallies, func(found *record) {
		maps.DeleteFunc(found.rows, func(_ rowKey, row *row) bool { return row.item != nil && row.repo == key })
	})
}

// Used returns the items of one kind that a project has been given, oldest first.
func (r *Recorder) Used(project string, kind api.Kind) []api.Item {
	found := r.lock(project)
	defer r.mu.Unlock()
	var rows []*row
	for key, row := range found.rows {
		if key.kind == kind && key.class != api.Refused && key.class != api.Failed {
			rows = append(rows, row)
		}
	}
	slices.SortFunc(rows, func(a, b *row) int { return cmp.Or(cmp.Compare(a.last, b.last), cmp.Compare(a.repo, b.repo)) })
	var items []api.Item
	for _, row := range rows {
		items = append(items, *row.item)
	}
	return items
}

// itemRow has the item's key in place of a repository, and its commit and depth in place of a tag.
func itemRow(pull api.Pull) *row {
	item := pull.Item
	history := item.Commit
	if item.Depth != 0 {
		history += " " + strconv.Itoa(item.Depth)
	}
	return &row{
		rowKey: rowKey{
			kind:    item.Kind,
			cluster: clip(pull.Cluster),
			repo:    item.Key(),
			tag:     history,
			digest:  digest.Digest(item.Digest),
			class:   classOf(pull.Source),
		},
		item:   item,
		source: pull.Source,
		reason: clip(pull.Reason),
		bytes:  pull.Bytes,
		last:   cmp.Or(pull.Last, time.Now()).UnixNano(),
	}
}
