package report

import (
	"strings"
	"testing"
	"time"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/project/lockfile"
	"github.com/kreg-dev/kreg/internal/testing/expect"
)

func TestARecordThatLostPullsFailsTheCheck(t *testing.T) {
	judge := Judge{Lock: &lockfile.File{}}
	record := api.Record{
		Pulls:   []api.Pull{{Name: "app:1", Source: api.FromPush, Cluster: "quiet"}},
		Dropped: map[string]int{"busy": 7},
	}
	for _, part := range []api.Record{record, OfClusters(record, "busy")} {
		problems := judge.Report(part).Problems
		expect.Equal(t, "the number of problems", len(problems), 1)
		expect.Contains(t, problems[0].Message, "lost 7 pulls", "kreg report --reset")
	}
	expect.Equal(t, "another cluster's problems", judge.Report(OfClusters(record, "quiet")).Problems, []Problem{})

	record.Dropped[""] = 1
	expect.Error(t, Overflow(OfClusters(record, "quiet")), "lost 1 pulls")
}

func TestAnOldDigestCountsUntilItsClusterPullsThePin(t *testing.T) {
	older, pin := "sha256:"+strings.Repeat("a", 64), "sha256:"+strings.Repeat("b", 64)
	lock := &lockfile.File{Images: []imageref.Ref{{Repository: "quay.io/t/db", Tag: "1", Digest: pin}}}
	pull := func(second int64, cluster, digest string) api.Pull {
		return api.Pull{Name: "quay.io/t/db:1", Digest: digest, Source: api.FromPin, Cluster: cluster, Last: time.Unix(second, 0)}
	}
	for name, test := range map[string]struct {
		pulls []api.Pull
		want  int
	}{
		"only the old one":              {[]api.Pull{pull(1, "a", older)}, 1},
		"the old one last":              {[]api.Pull{pull(1, "a", pin), pull(2, "a", older)}, 1},
		"the pin in another cluster":    {[]api.Pull{pull(1, "a", older), pull(2, "b", pin)}, 1},
		"the pin only by kreg pull":     {[]api.Pull{pull(1, "a", older), pull(2, "", pin)}, 1},
		"the pin in the same cluster":   {[]api.Pull{pull(1, "a", older), pull(2, "a", pin)}, 0},
		"the old one only by kreg pull": {[]api.Pull{pull(1, "", older), pull(2, "a", pin)}, 0},
	} {
		expect.Equal(t, "the mismatches with "+name, len(Mismatches(lock, test.pulls)), test.want)
	}
}
