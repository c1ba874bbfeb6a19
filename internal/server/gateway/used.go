package gateway

import (
	"slices"

	"github.com/kreg-dev/kreg/internal/api"
)

// Used returns the items of one kind that the project has been given, oldest first.
func (r *Request) Used(kind api.Kind) []api.Item {
	rows := r.Recorded(kind)
	slices.SortStableFunc(rows, func(a, b api.Pull) int { return a.Last.Compare(b.Last) })
	var items []api.Item
	for _, row := range rows {
		if row.Source != api.Refused && row.Source != api.Failed {
			items = append(items, *row.Item)
		}
	}
	return items
}
