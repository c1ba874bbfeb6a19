// Package helmindex answers for Helm repositories in the gateway. An index.yaml
// changes daily, so only charts are pinned, and the index is made to fit them.
package helmindex

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/server/gateway"
	"github.com/kreg-dev/kreg/internal/upstream/helmrepo"
)

// Protocol is a [gateway.Protocol].
type Protocol struct{}

// Serve answers a request for an index, or for a chart that an index listed. Any
// file may be called index.yaml, so it takes only Helm's word or a pin's for it.
func (Protocol) Serve(w http.ResponseWriter, r *gateway.Request) error {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		return gateway.ErrNotMine
	}
	name := r.Item(api.KindChart).Name
	address, _, _ := strings.Cut(name, "?")
	if repository, isIndex := strings.CutSuffix(address, helmrepo.IndexPath); isIndex {
		pins := inRepository(r.Pins(), repository)
		if !r.FromHelm() && len(pins) == 0 {
			return gateway.ErrNotMine
		}
		return index{request: r, repository: repository, pins: pins}.serve(w)
	}

	chart, found := r.Pin(name)
	found = found && chart.Kind == api.KindChart
	if !found && r.FromHelm() {
		chart, found = findChart(r, name)
	}
	if !found {
		return gateway.ErrNotMine
	}
	usageOf(r).note(chart.Repository, true)
	chart.Private = chart.Private || (chart.Digest == "" && r.Item(api.KindChart).Private)
	return r.ServeFile(w, gateway.Want{Item: chart})
}

func inRepository(items []api.Item, repository string) []api.Item {
	var own []api.Item
	for _, item := range items {
		if item.Kind == api.KindChart && item.Repository == repository {
			own = append(own, item)
		}
	}
	return own
}

// catalogKey is where the charts of a repository's last index are stored, as JSON
// items one after another. Helm may fetch one long after it read the index.
func catalogKey(repository string) string {
	return "helm catalog " + repository
}

// findChart looks for an archive's address in the repositories that the project uses.
func findChart(r *gateway.Request, name string) (api.Item, bool) {
	repositories := usageOf(r).repositories()
	for _, item := range slices.Concat(r.Pins(), r.Used(api.KindChart)) {
		if item.Kind == api.KindChart && !slices.Contains(repositories, item.Repository) {
			repositories = append(repositories, item.Repository)
		}
	}
	for _, repository := range repositories {
		if chart, found := findInCatalog(r, repository, name); found {
			return chart, true
		}
	}
	return api.Item{}, false
}

func findInCatalog(r *gateway.Request, repository, name string) (api.Item, bool) {
	catalog, err := r.Stored(catalogKey(repository))
	if err != nil {
		return api.Item{}, false
	}
	defer catalog.Close()
	decoder := json.NewDecoder(catalog)
	for {
		var chart api.Item
		if err := decoder.Decode(&chart); err != nil {
			return api.Item{}, false
		}
		if chart.Name == name {
			return chart, true
		}
	}
}

// usage holds the repositories that a run has read, and whether each gave it a chart.
type usage struct {
	mutex     sync.Mutex
	gaveChart map[string]bool
}

type usageKey struct{}

func usageOf(r *gateway.Request) *usage {
	value, _ := r.Memo().LoadOrStore(usageKey{}, &usage{gaveChart: map[string]bool{}})
	return value.(*usage)
}

// note reports whether the repository is new to the run.
func (u *usage) note(repository string, gaveChart bool) bool {
	u.mutex.Lock()
	defer u.mutex.Unlock()
	earlier, known := u.gaveChart[repository]
	u.gaveChart[repository] = earlier || gaveChart
	return !known
}

func (u *usage) gave(repository string) bool {
	u.mutex.Lock()
	defer u.mutex.Unlock()
	return u.gaveChart[repository]
}

func (u *usage) repositories() []string {
	u.mutex.Lock()
	defer u.mutex.Unlock()
	return slices.Sorted(maps.Keys(u.gaveChart))
}
