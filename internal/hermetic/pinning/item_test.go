package pinning

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/project/lockfile"
	"github.com/kreg-dev/kreg/internal/testing/expect"
)

// usageOf has the rows in the order of their use.
func usageOf(pulls ...api.Pull) Usage {
	for i := range pulls {
		pulls[i].Last = time.Unix(int64(i), 0)
	}
	u := observe(pulls, nil, nil, nil)
	u.observeItems(pulls)
	return u
}

func TestARefIsDeepenedAndNotMoved(t *testing.T) {
	pin := api.Item{Kind: api.KindGit, Name: "https://git.test/a", Ref: "HEAD", Commit: "old", Depth: 1}
	var f lockfile.File
	f.SetItem(pin)
	full, shallow := pin, pin
	full.Commit, full.Depth = "new", -1
	u := usageOf(full.Pull(api.FromNetwork), shallow.Pull(api.FromPin))
	expect.Equal(t, "changes", u.Add(&f), []Change{{Kind: api.KindGit, Name: pin.Key(), New: "old", Note: "all history"}})
	expect.Equal(t, "the second time", len(u.Add(&f)), 0)
}

func TestARepositoryIsPinnedOnlyWithoutCharts(t *testing.T) {
	repository := api.Item{Kind: api.KindChart, Name: "https://c.test/index.yaml", Repository: "https://c.test"}
	chart := api.Item{Kind: api.KindChart, Name: "https://c.test/a.tgz", Repository: "https://c.test", Chart: "a", Version: "1", Digest: "d"}
	var f lockfile.File
	added := usageOf(repository.Pull(api.FromCache))
	added.Add(&f)
	expect.Equal(t, "after helm repo add", f.SortedItems(), []api.Item{repository})
	usageOf(chart.Pull(api.FromCache)).Add(&f)
	expect.Equal(t, "changes for a covered repository", len(added.Add(&f)), 0)
	expect.Equal(t, "with a chart", f.SortedItems(), []api.Item{chart})
	expect.Must(added.Tidy(&f))
	expect.Equal(t, "once the chart is unused", f.SortedItems(), []api.Item{repository})
}

func TestOnlyWhatCanBeReplayedIsPinned(t *testing.T) {
	sum := "sha256:" + strings.Repeat("a", 64)
	row := func(kind api.Kind, name string, source api.Source) api.Pull {
		return api.Item{Kind: kind, Name: name}.Pull(source)
	}
	u := usageOf(
		api.Pull{Name: "q.test/t/gone:1", Source: api.Failed}, row(api.KindMissing, "q.test/t/gone:1", api.FromNetwork),
		row(api.KindMissing, "q.test/t/late:1", api.FromNetwork), api.Pull{Name: "q.test/t/late:1", Digest: sum, Source: api.FromNetwork},
		row(api.KindMissing, "q.test/t/pinned:1", api.FromNetwork),
		row(api.KindMissing, "q.test/t/random:1", api.Expected),
		row(api.KindFile, "https://f.test/clock", api.FromNetwork), row(api.KindLive, "https://f.test/clock", api.FromNetwork),
		row(api.KindModule, "https://f.test/a/@v/list", api.FromNetwork),
	)
	f := lockfile.File{Images: []imageref.Ref{{Repository: "q.test/t/pinned", Tag: "1", Digest: sum}}}
	u.Add(&f)
	expect.Equal(t, "items", slices.Collect(maps.Keys(f.Items)), []string{"q.test/t/gone:1"})
	expect.Equal(t, "images", len(f.Images), 2)
	expect.Equal(t, "unserved", len(u.Unserved), 0)
}
