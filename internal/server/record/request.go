package record

import (
	"cmp"

	"github.com/opencontainers/go-digest"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/server/store"
)

// maxParts bounds the memory of which row each manifest and blob belongs to.
const maxParts = 10000

// Request is one read through the OCI API. It has a Tag or a Digest.
type Request struct {
	Project string
	// Tallies are those of the runs that the request belongs to.
	Tallies []*Tally
	Cluster string
	Repo    string
	Tag     string
	Digest  digest.Digest
	// Named says that the user wrote this tag or digest, rather than a manifest listing it.
	Named bool
}

// Served is the answer to a request for a manifest.
type Served struct {
	Manifest  *store.Manifest
	Source    api.Source
	HiddenPin digest.Digest
	Bytes     int
}

type partKey struct {
	cluster, repo string
	digest        digest.Digest
}

func (q Request) rowKey(d digest.Digest) rowKey {
	return rowKey{cluster: clip(q.Cluster), repo: q.Repo, tag: q.Tag, digest: d}
}

func (q Request) partKey(d digest.Digest) partKey {
	return partKey{cluster: clip(q.Cluster), repo: q.Repo, digest: d}
}

// Manifest counts a manifest that was served.
func (r *Recorder) Manifest(q Request, served Served) {
	r.updateAll(q.Project, q.Tallies, func(found *record) {
		row := found.owner(q, q.Digest)
		if row == nil || q.Named {
			row = found.countName(q, served)
		}
		found.charge(row, served.Source, int64(served.Bytes))
		found.noteParts(q, served.Manifest, row)
	})
}

// Blob counts bytes of a blob, which came from the store unless source is the network.
func (r *Recorder) Blob(q Request, source api.Source, bytes int64) {
	r.updateAll(q.Project, q.Tallies, func(found *record) {
		row := cmp.Or(found.owner(q, q.Digest), found.owner(q, ""))
		if row == nil && source == api.FromNetwork {
			row = found.count(q.rowKey(""), source)
		}
		if row != nil {
			found.charge(row, source, bytes)
		}
	})
}

// Miss counts a manifest that was Refused or Failed.
func (r *Recorder) Miss(q Request, source api.Source, reason string) {
	r.updateAll(q.Project, q.Tallies, func(found *record) {
		key := q.rowKey(q.Digest)
		if row := found.owner(q, q.Digest); row != nil && !q.Named {
			key = row.rowKey
		}
		found.count(key, source).reason = clip(reason)
	})
}

// MissBlob counts a blob that was Refused or Failed, under the name of its image.
func (r *Recorder) MissBlob(q Request, source api.Source, reason string) {
	r.updateAll(q.Project, q.Tallies, func(found *record) {
		key := q.rowKey("")
		if row := found.owner(q, q.Digest); row != nil {
			key = row.rowKey
		}
		found.count(key, source).reason = clip(reason)
	})
}

// Pushed takes back the rows of a client that asked for q only to learn whether it had
// to push. previous is what the name gave before the push.
func (r *Recorder) Pushed(q Request, previous digest.Digest) {
	found := r.lock(q.Project)
	defer r.mu.Unlock()
	for _, tally := range q.Tallies {
		tally.record.takeBack(q, previous)
	}
	if found.takeBack(q, previous) {
		found.unsaved = true
		r.scheduleSave()
	}
}

func (r *record) takeBack(q Request, previous digest.Digest) (changed bool) {
	name := imageref.Ref{Repository: q.Repo, Tag: q.Tag, Digest: string(q.Digest)}.String()
	missing := rowKey{kind: api.KindMissing, cluster: clip(q.Cluster), repo: name, class: api.FromCache}
	changed = r.rows[missing] != nil
	delete(r.rows, missing)

	classes := []api.Source{api.Refused, api.Failed, api.FromCache, api.FromPush, api.FromStandIn}
	for _, key := range []rowKey{q.rowKey(q.Digest), q.rowKey(previous)} {
		for _, class := range classes {
			key.class = class
			if row := r.rows[key]; row != nil && row.bytes == 0 {
				delete(r.rows, key)
				changed = true
			}
		}
	}
	return changed
}

// countName counts a pull of the name in q.
func (r *record) countName(q Request, served Served) *row {
	row := r.count(q.rowKey(served.Manifest.Digest), served.Source)
	row.hiddenPin = cmp.Or(string(served.HiddenPin), row.hiddenPin)
	if served.Source == api.FromNetwork || served.Source == api.FromPush {
		// A failure that the client's own retry overcame is not worth a report.
		failed := q.rowKey(q.Digest)
		failed.class = api.Failed
		delete(r.rows, failed)
	}
	return row
}

// noteParts has the requests that m leads to charged to owner.
func (r *record) noteParts(q Request, m *store.Manifest, owner *row) {
	if q.Named && r.parts[q.partKey(m.Digest)] == owner {
		return
	}
	if len(r.parts) > maxParts {
		clear(r.parts)
	}
	for _, digests := range [][]digest.Digest{{"", m.Digest}, m.Children, m.Blobs} {
		for _, d := range digests[:min(len(digests), maxParts/4)] {
			r.parts[q.partKey(d)] = owner
		}
	}
}

// owner returns the row that led q's client to d, if it is still in the record.
func (r *record) owner(q Request, d digest.Digest) *row {
	if q.Tag != "" {
		return nil
	}
	row := r.parts[q.partKey(d)]
	if row == nil || r.rows[row.rowKey] != row {
		return nil
	}
	return row
}

func (r *record) charge(row *row, source api.Source, bytes int64) {
	row.bytes += bytes
	if source != api.FromNetwork {
		return
	}
	if row.class == api.FromCache {
		row.source = source
		return
	}
	r.count(row.rowKey, source) // a pushed image that leans on its upstream
}
