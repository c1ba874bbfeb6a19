package report

import (
	"testing"

	"github.com/kreg-dev/kreg/internal/api"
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
