package oci

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/server/cache"
	"github.com/kreg-dev/kreg/internal/server/record"
	"github.com/kreg-dev/kreg/internal/server/store"
	"github.com/kreg-dev/kreg/internal/upstream"
)

// resolve finds a manifest, and records why if there is none. A name that is pinned as missing stays so.
func (h *Handler) resolve(q *request, pull record.Request) (cache.Answer, error) {
	query := q.cacheQuery()
	isPinned := q.isPinnedMissing(pull)
	query.StoredOnly = query.StoredOnly || isPinned
	answer, err := h.cache.Resolve(q.Context(), query, pull.Tag, pull.Digest)
	if err == nil && (!isPinned || answer.Source != api.FromCache) {
		return answer, nil
	}

	_, isMiss := missSource(err)
	switch {
	case isPinned && (err == nil || errors.Is(err, store.ErrNotFound)):
		h.recordMissing(q, pull, api.FromPin)
		return cache.Answer{}, fmt.Errorf("%w, as kreg.lock says", errMissing)
	case isMiss && !store.IsFull(err) && q.project.Policy.ExpectsMissing(q.describe(pull.Tag, pull.Digest)):
		h.recordMissing(q, pull, api.Expected)
		return cache.Answer{}, fmt.Errorf("%w, as expectMissing: in kreg.yaml expects", errMissing)
	case q.proxied && q.Method == http.MethodHead && pull.Tag == "" && errors.Is(err, upstream.ErrNotFound):
		return cache.Answer{}, err // Helm asks so, with no right to push, whether it has to push a manifest
	}
	h.recordManifestMiss(q, pull, err)
	if errors.Is(err, upstream.ErrNotFound) {
		h.recordMissing(q, pull, api.FromNetwork)
	}
	return cache.Answer{}, err
}

var errMissing = errors.New("not found")

func (q *request) isPinnedMissing(pull record.Request) bool {
	if !q.project.Policy.HasMissing() {
		return false
	}
	pin, _ := q.project.Policy.Pin(q.describe(pull.Tag, pull.Digest))
	return pin.Kind == api.KindMissing
}

func (h *Handler) recordMissing(q *request, pull record.Request, source api.Source) {
	if !q.isRecorded() || q.mayBePush() {
		return
	}
	row := api.Item{Kind: api.KindMissing, Name: q.describe(pull.Tag, pull.Digest)}.Pull(source)
	row.Cluster = pull.Cluster
	h.recorder.Item(pull.Project, pull.Tallies, row)
}
