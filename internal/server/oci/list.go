package oci

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/distribution/distribution/v3/registry/api/errcode"
	"github.com/opencontainers/image-spec/specs-go"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"
)

func (h *Handler) getCatalog(w http.ResponseWriter, r *http.Request) error {
	repos, err := h.store.Repositories(r.Context())
	if err != nil {
		return err
	}
	if repos, err = paginate(w, r, repos); err != nil {
		return err
	}
	return writeJSON(w, "application/json", struct {
		Repositories []string `json:"repositories"`
	}{repos})
}

func (h *Handler) getTags(w http.ResponseWriter, q *request) error {
	tags, err := h.cache.Tags(q.Context(), q.cacheQuery())
	if err != nil {
		return miss(q, errcode.ErrorCodeNameUnknown, q.describe("", ""), err)
	}
	if tags, err = paginate(w, q.Request, tags); err != nil {
		return err
	}
	return writeJSON(w, "application/json", struct {
		Name string   `json:"name"`
		Tags []string `json:"tags"`
	}{q.name, tags})
}

// paginate returns the part of sorted that r asks for, and links to the next part.
func paginate(w http.ResponseWriter, r *http.Request, sorted []string) ([]string, error) {
	query := r.URL.Query()
	start, found := slices.BinarySearch(sorted, query.Get("last"))
	if found {
		start++
	}
	page := sorted[start:]
	if query.Has("n") {
		n, err := strconv.Atoi(query.Get("n"))
		if err != nil || n < 0 {
			return nil, errcode.ErrorCodePaginationNumberInvalid.WithMessage(fmt.Sprintf("n=%.20q is not a number of entries", query.Get("n")))
		}
		if 0 < n && n < len(page) {
			query.Set("last", page[n-1])
			next := url.URL{Path: r.URL.Path, RawQuery: query.Encode()}
			w.Header().Set("Link", "<"+next.String()+`>; rel="next"`)
		}
		page = page[:min(n, len(page))]
	}
	if len(page) == 0 {
		return []string{}, nil // not null
	}
	return page, nil
}

func (h *Handler) getReferrers(w http.ResponseWriter, q *request) error {
	subject, err := q.ref(q.reference)
	if err != nil {
		return err
	}
	referrers, err := h.cache.Referrers(q.Context(), q.cacheQuery(), subject.Digest)
	if err != nil {
		return miss(q, errcode.ErrorCodeManifestUnknown, q.describe("", subject.Digest), err)
	}
	if want := q.URL.Query().Get("artifactType"); want != "" {
		w.Header().Set("OCI-Filters-Applied", "artifactType")
		referrers = slices.DeleteFunc(referrers, func(d v1.Descriptor) bool { return d.ArtifactType != want })
	}
	return writeJSON(w, v1.MediaTypeImageIndex, v1.Index{
		Versioned: specs.Versioned{SchemaVersion: 2},
		MediaType: v1.MediaTypeImageIndex,
		Manifests: referrers,
	})
}
