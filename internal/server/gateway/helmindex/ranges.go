package helmindex

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/upstream/helmrepo"
)

// ranges makes Helm choose for a range the version of one chart that it chose when that was locked.
//
// Helm reads the index and chooses by itself, so the range is never seen. Hiding the newer
// versions would keep them from being asked for by name. So where a series has grown past
// its pin, the pin is listed again, under an alias at the top of the series.
type ranges struct {
	newest map[helmrepo.Series]string
	locked map[helmrepo.Series]helmrepo.Entry
}

func newRanges() ranges {
	return ranges{newest: map[helmrepo.Series]string{}, locked: map[helmrepo.Series]helmrepo.Entry{}}
}

// add notes a version that is listed.
func (r ranges) add(version string) {
	for _, series := range helmrepo.SeriesOf(version) {
		if helmrepo.Newer(version, r.newest[series]) {
			r.newest[series] = version
		}
	}
}

// lock lets a pin answer for the series in which it was the newest. No range can have chosen it from a wider one.
func (r ranges) lock(pin api.Item, entry helmrepo.Entry) {
	widest := pin.Series
	if pin.Latest {
		widest = helmrepo.AllReleases
	}
	wasNewest := false
	for _, series := range helmrepo.SeriesOf(pin.Version) {
		wasNewest = wasNewest || series.Name == widest
		if wasNewest && helmrepo.Newer(pin.Version, r.locked[series].Version) {
			r.locked[series] = entry
		}
	}
}

// rank returns an archive with the widest series in which it is the newest.
func (r ranges) rank(archive api.Item) api.Item {
	for _, series := range helmrepo.SeriesOf(archive.Version) {
		if r.newest[series] != archive.Version {
			continue
		}
		if series.Name == helmrepo.AllReleases {
			archive.Latest = true
		} else {
			archive.Series = series.Name
		}
		break
	}
	return archive
}

func (r ranges) aliases() []helmrepo.Entry {
	var aliases []helmrepo.Entry
	byName := func(a, b helmrepo.Series) int { return cmp.Compare(a.Name, b.Name) }
	for _, series := range slices.SortedFunc(maps.Keys(r.locked), byName) {
		alias := r.locked[series]
		if alias.Version != r.newest[series] {
			alias.Version = series.Ceiling + "+locked." + strings.ReplaceAll(alias.Version, "+", ".")
			aliases = append(aliases, alias)
		}
	}
	return aliases
}
