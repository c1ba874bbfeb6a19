package oci

import (
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/distribution/distribution/v3/registry/api/errcode"
	"github.com/opencontainers/image-spec/specs-go"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/kreg-dev/kreg/internal/api/artifact"
)

type catalog struct {
	Repositories []string `json:"repositories"`
}

type tagList struct {
	Name string   `json:"name"`
	Tags []string `json:"tags"`
}

func (h *Handler) getCatalog(w http.ResponseWriter, r *http.Request) error {
	repos, err := h.store.Repositories(r.Context())
	if err != nil {
		return err
	}
	repos, err = paginate(w, r, slices.DeleteFunc(slices.Clone(repos), artifact.IsReserved))
	if err != nil {
		return err
	}
	return writeJSON(w, "application/json", catalog{Repositories: repos})
}

func (h *Handler) getTags(w http.ResponseWriter, q *request) error {
	tags, err := h.cache.Tags(q.Context(), q.cacheQuery())
	if err != nil {
		return explainMiss(q, errcode.ErrorCodeNameUnknown, q.describe("", ""), err)
	}
	tags, err = paginate(w, q.Request, tags)
	if err != nil {
		return err
	}
	return writeJSON(w, "application/json", tagList{Name: q.name, Tags: tags})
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
			return nil, codef(errcode.ErrorCodePaginationNumberInvalid, "n=%.20q is not a number of entries", query.Get("n"))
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
		return explainMiss(q, errcode.ErrorCodeManifestUnknown, q.describe("", subject.Digest), err)
	}
	if want := q.URL.Query().Get("artifactType"); want != "" {
		w.Header().Set("OCI-Filters-Applied", "artifactType")
		referrers = slices.DeleteFunc(referrers, func(d ocispec.Descriptor) bool { return d.ArtifactType != want })
	}
	return writeJSON(w, ocispec.MediaTypeImageIndex, ocispec.Index{
		Versioned: specs.Versioned{SchemaVersion: 2},
		MediaType: ocispec.MediaTypeImageIndex,
		Manifests: referrers,
	})
}
