// Package record keeps the bounded record of what was pulled, and from where.
//
// A pull is many requests. The record has a row for the name that a client
// asked for, and charges to it the manifests and blobs that the name leads to.
package record

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/opencontainers/go-digest"
	"github.com/sirupsen/logrus"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/server/store"
)

const (
	// MaxRows bounds the record.
	MaxRows = 2500
	// maxParts bounds the memory of which row each manifest and blob belongs to.
	maxParts = 10000
	// maxText bounds the text that a client or an upstream puts in a row.
	maxText = 500
)

// Record is safe for concurrent use.
type Record struct {
	store *store.Store
	log   logrus.FieldLogger

	saving     sync.Mutex
	saveFailed bool

	mu   sync.Mutex
	rows map[rowKey]*row
	// parts finds the row that a digest is part of. The empty digest finds a repository's latest row.
	parts map[partKey]*row
	timer *time.Timer // not nil while there are unsaved changes
}

// rowKey separates what a report must not lose when a name is pulled again.
type rowKey struct {
	cluster, repo, tag string
	digest             digest.Digest
	// class is the source, with pins, the cache and the network taken as one.
	class api.Source
}

type row struct {
	key rowKey
	api.Pull
}

type partKey struct {
	cluster, repo string
	digest        digest.Digest
}

func classOf(source api.Source) api.Source {
	if source == api.FromPin || source == api.FromNetwork {
		return api.FromCache
	}
	return source
}

// row returns the row of key, making it if needed, and counts a pull from source in it.
func (r *Record) row(key rowKey, source api.Source) *row {
	key.class = classOf(source)
	found := r.rows[key]
	if found == nil {
		r.makeRoom()
		found = &row{key: key, Pull: api.Pull{
			Name:    imageref.Ref{Repository: key.repo, Tag: key.tag}.String(),
			Digest:  string(key.digest),
			Cluster: key.cluster,
		}}
		r.rows[key] = found
	}
	if found.Source != api.FromNetwork {
		found.Source = source
	}
	found.Last = time.Now()
	r.changed()
	return found
}

// makeRoom drops the oldest tenth of a full record, but last of all the rows that fail a check.
func (r *Record) makeRoom() {
	if len(r.rows) < MaxRows {
		return
	}
	rows := make([]*row, 0, len(r.rows))
	for _, row := range r.rows {
		rows = append(rows, row)
	}
	slices.SortFunc(rows, func(a, b *row) int { return cmp.Or(a.weight()-b.weight(), a.Last.Compare(b.Last)) })
	for _, row := range rows[:MaxRows/10] {
		delete(r.rows, row.key)
	}
}

func (row *row) weight() int {
	switch {
	case row.Source == api.FromNetwork || row.Source == api.Refused || row.Source == api.Failed || row.HiddenPin != "":
		return 2
	case row.key.class == api.FromCache: // lock needs these
		return 1
	}
	return 0
}

// Pulls returns the rows, sorted by name, cluster and time.
func (r *Record) Pulls() []api.Pull {
	r.mu.Lock()
	pulls := make([]api.Pull, 0, len(r.rows))
	for _, row := range r.rows {
		pulls = append(pulls, row.Pull)
	}
	r.mu.Unlock()
	slices.SortFunc(pulls, func(a, b api.Pull) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Cluster, b.Cluster), a.Last.Compare(b.Last))
	})
	return pulls
}

// Add counts a pull of name that did not pass through the registry.
func (r *Record) Add(name store.Name, pull api.Pull) {
	r.mu.Lock()
	defer r.mu.Unlock()
	row := r.row(rowKey{cluster: clip(pull.Cluster), repo: name.Repo, tag: name.Tag, digest: name.Digest}, pull.Source)
	row.Bytes += pull.Bytes
	row.HiddenPin = cmp.Or(clip(pull.HiddenPin), row.HiddenPin)
	row.Reason = clip(pull.Reason)
	if !pull.Last.IsZero() {
		row.Last = pull.Last
	}
}

// Reset empties the record.
func (r *Record) Reset() error {
	r.mu.Lock()
	clear(r.rows)
	clear(r.parts)
	r.changed()
	r.mu.Unlock()
	return r.Save()
}

func clip(text string) string {
	if len(text) > maxText {
		return text[:maxText] + "…"
	}
	return text
}
