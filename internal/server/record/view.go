package record

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"github.com/kreg-dev/kreg/internal/api"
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
	out := bufio.NewWriterSize(w, 32<<10) // It keeps the first failure for Flush.
	encoder := json.NewEncoder(out)
	_, _ = out.WriteString(`{"pulls":`)
	writeRows(out, v.snapshot.rows)
	if len(v.snapshot.earlier) > 0 {
		_, _ = out.WriteString(`,"earlier":`)
		writeRows(out, v.snapshot.earlier)
	}
	if len(v.snapshot.nodeImages) > 0 {
		_, _ = out.WriteString(`,"nodeImages":`)
		writeRows(out, v.snapshot.nodeImages)
	}
	if len(v.snapshot.dropped) > 0 {
		_, _ = out.WriteString(`,"dropped":`)
		_ = encoder.Encode(v.snapshot.dropped)
	}
	fmt.Fprintln(out, "}")
	return out.Flush()
}

func writeRows(out *bufio.Writer, rows []row) {
	encoder := json.NewEncoder(out)
	_ = out.WriteByte('[')
	for i, named := range sortRows(rows) {
		if i > 0 {
			_ = out.WriteByte(',')
		}
		_ = encoder.Encode(named.row.pull())
	}
	_ = out.WriteByte(']')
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
