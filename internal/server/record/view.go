package record

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"slices"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/base/jsonlist"
)

// View is a record at one moment.
type View struct{ snapshot snapshot }

// Record returns the rows, sorted by name, cluster and time.
func (v View) Record() api.Record {
	return api.Record{
		Pulls:      sortedPulls(v.snapshot.rows),
		Earlier:    sortedPulls(v.snapshot.earlier),
		NodeImages: sortedPulls(v.snapshot.nodeImages),
		Dropped:    v.snapshot.dropped,
	}
}

// WriteJSON encodes Record a row at a time, so that a large one is never in memory as text.
func (v View) WriteJSON(w io.Writer) error {
	failures := []error{writeRows(w, `{"pulls":`, v.snapshot.rows)}
	if len(v.snapshot.earlier) > 0 {
		failures = append(failures, writeRows(w, `,"earlier":`, v.snapshot.earlier))
	}
	if len(v.snapshot.nodeImages) > 0 {
		failures = append(failures, writeRows(w, `,"nodeImages":`, v.snapshot.nodeImages))
	}
	if len(v.snapshot.dropped) > 0 {
		_, err := io.WriteString(w, `,"dropped":`)
		failures = append(failures, err, json.NewEncoder(w).Encode(v.snapshot.dropped))
	}
	_, err := io.WriteString(w, "}\n")
	return errors.Join(append(failures, err)...)
}

func writeRows(w io.Writer, key string, rows []row) error {
	if _, err := io.WriteString(w, key); err != nil {
		return err
	}
	return jsonlist.Write(w, func(yield func(api.Pull) bool) {
		for _, named := range sortRows(rows) {
			if !yield(named.row.pull()) {
				return
			}
		}
	})
}

type namedRow struct {
	name string
	row  *row
}

// sortRows returns rows by name, cluster and time.
func sortRows(rows []row) []namedRow {
	sorted := make([]namedRow, len(rows))
	for i := range rows {
		sorted[i] = namedRow{name: rows[i].name(), row: &rows[i]}
	}
	slices.SortFunc(sorted, func(a, b namedRow) int {
		return cmp.Or(
			cmp.Compare(a.name, b.name), cmp.Compare(a.row.cluster, b.row.cluster), cmp.Compare(a.row.last, b.row.last))
	})
	return sorted
}

func sortedPulls(rows []row) []api.Pull {
	pulls := make([]api.Pull, len(rows))
	for i, named := range sortRows(rows) {
		pulls[i] = named.row.pull()
	}
	return pulls
}
