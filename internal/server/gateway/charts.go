package gateway

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/server/store"
)

// FromHelm reports whether Helm has sent the request.
func (r *Request) FromHelm() bool { return strings.HasPrefix(r.UserAgent(), "Helm/") }

// serveChartVersions lists only the pins and stand-ins of a locked chart in a registry, so that a range
// keeps choosing among them. Helm asks for an exact version without a list. The error may be ErrNotMine.
func (r *Request) serveChartVersions(w http.ResponseWriter, host, repository string) error {
	repo := imageref.Repository(host, repository)
	tags := tagsIn(repo, r.project.Pins.Names())
	if len(tags) == 0 {
		return ErrNotMine
	}
	standIns, err := r.gateway.store.StandIns(r.Context())
	if err != nil {
		return err
	}
	tags = append(tags, tagsIn(repo, standIns)...)
	slices.Sort(tags)
	w.Header().Set("Content-Type", "application/json")
	return json.NewEncoder(w).Encode(struct {
		Name string   `json:"name"`
		Tags []string `json:"tags"`
	}{repository, slices.Compact(tags)})
}

func tagsIn(repo string, names []store.Name) []string {
	var tags []string
	for _, name := range names {
		if name.Repo == repo && name.Tag != "" {
			tags = append(tags, name.Tag)
		}
	}
	return tags
}
