package record

import (
	"cmp"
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
func (r *Recorder) Tallied(tally *Tally) api.Record {
	r.mu.Lock()
	found := tally.record.snapshot()
	r.mu.Unlock()
	return api.Record{Pulls: sortedPulls(found.rows), Dropped: found.dropped}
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
