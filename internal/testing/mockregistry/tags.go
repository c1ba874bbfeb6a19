package mockregistry

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
)

// serveTagPage links pages as quay.io has done: by a relative URL, with a
// parameter of its own.
func (m *Registry) serveTagPage(w http.ResponseWriter, r *http.Request) {
	all := httptest.NewRecorder()
	m.inner.ServeHTTP(all, httptest.NewRequest(http.MethodGet, r.URL.Path, nil))
	var list struct {
		Name string   `json:"name"`
		Tags []string `json:"tags"`
	}
	if all.Code != http.StatusOK || json.Unmarshal(all.Body.Bytes(), &list) != nil {
		writeError(w, http.StatusNotFound, "NAME_UNKNOWN", "unknown repository")
		return
	}
	from, _ := strconv.Atoi(r.URL.Query().Get("next_page"))
	from = min(max(from, 0), len(list.Tags))
	list.Tags = list.Tags[from:]
	if n := m.opts.TagsPerPage; len(list.Tags) > n {
		list.Tags = list.Tags[:n]
		w.Header().Set("Link", fmt.Sprintf(`<%s?next_page=%d>; rel="next"`, r.URL.Path, from+n))
	}
	_ = json.NewEncoder(w).Encode(list)
}
