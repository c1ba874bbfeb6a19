package record

import (
	"cmp"
	"time"

	"github.com/opencontainers/go-digest"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/server/store"
)

// maxText bounds the text that a client or an upstream puts in a row.
const maxText = 1000

// rowKey separates what a report must not lose when a name is pulled again.
type rowKey struct {
	kind               api.Kind
	cluster, repo, tag string
	digest             digest.Digest
	// class is the source, with pins, the cache and the network taken as one.
	class api.Source
}

// row is an [api.Pull] in less memory.
type row struct {
	rowKey
	// item is nil for an image. It is shared, and never changed.
	item      *api.Item
	source    api.Source
	hiddenPin string
	reason    string
	bytes     int64
	last      int64 // in Unix nanoseconds
}

type table map[rowKey]*row

func (t table) copy() []row {
	rows := make([]row, 0, len(t))
	for _, row := range t {
		rows = append(rows, *row)
	}
	return rows
}

func classOf(source api.Source) api.Source {
	if source == api.FromPin || source == api.FromNetwork {
		return api.FromCache
	}
	return source
}

// parseRow reads a pull from a client or from the disk. One with no time happened now.
func parseRow(pull api.Pull) (*row, error) {
	if pull.Item != nil {
		return itemRow(pull), pull.Item.Check()
	}
	name, err := store.ParseName(pull.Name)
	if err != nil {
		return nil, err
	}
	if pull.Last.IsZero() {
		pull.Last = time.Now()
	}
	return &row{
		rowKey: rowKey{
			cluster: clip(pull.Cluster),
			repo:    name.Repo,
			tag:     name.Tag,
			digest:  cmp.Or(digest.Digest(pull.Digest), name.Digest),
			class:   classOf(pull.Source),
		},
		source:    pull.Source,
		hiddenPin: clip(pull.HiddenPin),
		reason:    clip(pull.Reason),
		bytes:     pull.Bytes,
		last:      pull.Last.UnixNano(),
	}, nil
}

func parseRows(pulls []api.Pull) ([]row, error) {
	rows := make([]row, len(pulls))
	for i, pull := range pulls {
		parsed, err := parseRow(pull)
		if err != nil {
			return nil, err
		}
		rows[i] = *parsed
	}
	return rows, nil
}

func (r *row) name() string {
	if r.item != nil {
		return r.item.Name
	}
	return imageref.Ref{Repository: r.repo, Tag: r.tag}.String()
}

func (r *row) pull() api.Pull {
	return api.Pull{
		Kind:      r.kind,
		Item:      r.item,
		Name:      r.name(),
		Digest:    string(r.digest),
		Source:    r.source,
		Cluster:   r.cluster,
		Bytes:     r.bytes,
		HiddenPin: r.hiddenPin,
		Reason:    r.reason,
		Last:      time.Unix(0, r.last),
	}
}

// absorb counts in r another row of the same key.
func (r *row) absorb(other *row) {
	if r.source != api.FromNetwork {
		r.source = other.source
	}
	r.hiddenPin = cmp.Or(other.hiddenPin, r.hiddenPin)
	r.reason = cmp.Or(other.reason, r.reason)
	r.item = other.item
	r.bytes += other.bytes
	r.last = max(r.last, other.last)
}

// priority is higher for the rows that a full record keeps longer.
func (r *row) priority() int {
	switch {
	case r.source == api.FromNetwork, r.source == api.Refused, r.source == api.Failed, r.hiddenPin != "":
		return 2
	case r.class == api.FromCache: // lock needs these
		return 1
	}
	return 0
}

func clip(text string) string {
	if len(text) > maxText {
		return text[:maxText] + "…"
	}
	return text
}
