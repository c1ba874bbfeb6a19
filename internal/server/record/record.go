package record

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/kreg-dev/kreg/internal/api"
)

// maxDroppedClusters bounds the clusters whose lost rows are counted apart. The rest count as the host's.
const maxDroppedClusters = 1000

// record is what one project has fetched, as [api.Record] describes it.
type record struct {
	project string
	maxRows int

	rows, earlier, nodeImages table
	dropped                   map[string]int
	// parts finds the row that a digest is part of. The empty digest finds a repository's latest row.
	parts map[partKey]*row

	unsaved bool
	// lastUse orders the records in memory by their use.
	lastUse uint64
}

func newRecord(project string, maxRows int) *record {
	r := &record{project: project, maxRows: maxRows}
	r.clear()
	return r
}

func (r *record) clear() {
	r.rows = table{}
	r.earlier = table{}
	r.nodeImages = table{}
	r.dropped = map[string]int{}
	r.parts = map[partKey]*row{}
}

// count returns the row of key, making it if needed, and counts a pull from source in it.
func (r *record) count(key rowKey, source api.Source) *row {
	key.class = classOf(source)
	found := r.rows[key]
	if found == nil {
		r.makeRoom(r.rows)
		found = &row{rowKey: key}
		r.rows[key] = found
	}
	if found.source != api.FromNetwork {
		found.source = source
	}
	found.last = time.Now().UnixNano()
	return found
}

// merge adds a row from elsewhere to one of the record's tables.
func (r *record) merge(into table, other *row) {
	if found := into[other.rowKey]; found != nil {
		found.absorb(other)
		return
	}
	r.makeRoom(into)
	into[other.rowKey] = other
}

// makeRoom drops the oldest tenth of a full table, but last of all the rows that fail a check.
func (r *record) makeRoom(t table) {
	if len(t) < r.maxRows {
		return
	}
	rows := slices.SortedFunc(maps.Values(t), func(a, b *row) int {
		return cmp.Or(cmp.Compare(a.priority(), b.priority()), cmp.Compare(a.last, b.last))
	})
	for _, row := range rows[:max(1, r.maxRows/10)] {
		delete(t, row.rowKey)
		r.countDropped(row.cluster, 1)
	}
}

func (r *record) countDropped(cluster string, rows int) {
	if r.dropped[cluster] == 0 && len(r.dropped) >= maxDroppedClusters {
		cluster = ""
	}
	r.dropped[cluster] += rows
}

// resetCluster removes all that the record has of one cluster.
func (r *record) resetCluster(cluster string) {
	for _, t := range []table{r.rows, r.earlier, r.nodeImages} {
		maps.DeleteFunc(t, func(key rowKey, _ *row) bool { return key.cluster == cluster })
	}
	delete(r.dropped, cluster)
}

// resetAll starts again, but for what other jobs may need of the shared clusters.
func (r *record) resetAll(shared []string) {
	old := *r
	r.clear()
	isShared := map[string]bool{}
	for _, cluster := range shared {
		isShared[clip(cluster)] = true
	}
	for cluster, rows := range old.dropped {
		if isShared[cluster] {
			r.countDropped(cluster, rows)
		}
	}
	for _, t := range []table{old.earlier, old.rows} {
		for _, row := range t {
			if isShared[row.cluster] {
				r.merge(r.earlier, row)
			}
		}
	}
}

// adopt copies all of other into r.
func (r *record) adopt(other snapshot) {
	for _, row := range other.rows {
		r.merge(r.rows, &row)
	}
	for _, row := range other.earlier {
		r.merge(r.earlier, &row)
	}
	for _, row := range other.nodeImages {
		r.merge(r.nodeImages, &row)
	}
	for cluster, rows := range other.dropped {
		r.countDropped(cluster, rows)
	}
}

// snapshot is a copy of a record, which can be sorted and encoded while pulls go on.
type snapshot struct {
	project                   string
	rows, earlier, nodeImages []row
	dropped                   map[string]int
}

func (r *record) snapshot() snapshot {
	return snapshot{
		project:    r.project,
		rows:       r.rows.copy(),
		earlier:    r.earlier.copy(),
		nodeImages: r.nodeImages.copy(),
		dropped:    maps.Clone(r.dropped),
	}
}

func (s snapshot) isEmpty() bool {
	return len(s.rows)+len(s.earlier)+len(s.nodeImages)+len(s.dropped) == 0
}
