package record

import (
	"cmp"

	"github.com/opencontainers/go-digest"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/server/store"
)

// Request is one read through the OCI API. It has a Tag or a Digest.
type Request struct {
	Cluster string
	Repo    string
	Tag     string
	Digest  digest.Digest
	// Named says that the user wrote this tag or digest, rather than a manifest listing it.
	Named bool
}

func (q Request) key(d digest.Digest) rowKey {
	return rowKey{cluster: clip(q.Cluster), repo: q.Repo, tag: q.Tag, digest: d}
}

// Manifest counts a manifest that was served, of which bytes were sent.
func (r *Record) Manifest(q Request, m *store.Manifest, source api.Source, hiddenPin digest.Digest, bytes int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	row := r.owner(q, q.Digest)
	if row == nil || q.Named {
		row = r.row(q.key(m.Digest), source)
		row.HiddenPin = cmp.Or(string(hiddenPin), row.HiddenPin)
		if source == api.FromNetwork {
			// A failure that the client's own retry overcame is not worth a report.
			failed := q.key(q.Digest)
			failed.class = api.Failed
			delete(r.rows, failed)
		}
	}
	r.charge(row, source, int64(bytes))

	if r.parts[partKey{q.Cluster, q.Repo, m.Digest}] == row && q.Named {
		return
	}
	if len(r.parts) > maxParts {
		clear(r.parts)
	}
	for _, digests := range [][]digest.Digest{{"", m.Digest}, m.Children, m.Blobs} {
		for _, d := range digests[:min(len(digests), maxParts/4)] {
			r.parts[partKey{q.Cluster, q.Repo, d}] = row
		}
	}
}

// Blob counts bytes of a blob, which came from the store unless source is the network.
func (r *Record) Blob(q Request, source api.Source, bytes int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	row := cmp.Or(r.owner(q, q.Digest), r.owner(q, ""))
	if row == nil && source == api.FromNetwork {
		row = r.row(q.key(""), source)
	}
	if row != nil {
		r.charge(row, source, bytes)
	}
}

// Miss counts a manifest that was Refused or Failed.
func (r *Record) Miss(q Request, source api.Source, reason string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	key := q.key(q.Digest)
	if row := r.owner(q, q.Digest); row != nil && !q.Named {
		key = row.key
	}
	r.row(key, source).Reason = clip(reason)
}

// MissBlob counts a blob that was Refused or Failed, under the name of its image.
func (r *Record) MissBlob(q Request, source api.Source, reason string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	key := q.key("")
	if row := r.owner(q, q.Digest); row != nil {
		key = row.key
	}
	r.row(key, source).Reason = clip(reason)
}

// Pushed takes back the rows of a client that asked for q only to learn whether it had to push.
func (r *Record) Pushed(q Request, upstream digest.Digest) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, key := range []rowKey{q.key(q.Digest), q.key(upstream)} {
		for _, key.class = range []api.Source{api.Refused, api.Failed, api.FromCache, api.FromPush, api.FromStandIn} {
			if row := r.rows[key]; row != nil && row.Bytes == 0 {
				delete(r.rows, key)
				r.changed()
			}
		}
	}
}

// owner returns the row that led q's client to d, if it is still in the record.
func (r *Record) owner(q Request, d digest.Digest) *row {
	if q.Tag != "" {
		return nil
	}
	row := r.parts[partKey{q.Cluster, q.Repo, d}]
	if row == nil || r.rows[row.key] != row {
		return nil
	}
	return row
}

func (r *Record) charge(row *row, source api.Source, bytes int64) {
	row.Bytes += bytes
	r.changed()
	switch {
	case source != api.FromNetwork:
	case row.key.class == api.FromCache:
		row.Source = source
	default: // a pushed image that leans on its upstream
		r.row(row.key, source)
	}
}
