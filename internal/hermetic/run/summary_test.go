package run

import (
	"strings"
	"testing"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/testing/expect"
)

func file(name, digest string) api.Item {
	return api.Item{Kind: api.KindFile, Name: "https://dl.test/" + name, Digest: digest}
}

func TestSummaryCountsEachThingOnce(t *testing.T) {
	ref := api.Item{Kind: api.KindGit, Name: "https://git.test/r", Ref: "HEAD", Commit: "new"}
	oldRef := ref
	oldRef.Commit = "old"
	pins := api.Handover{
		Pins:  []api.Pin{{Name: "quay.io/a:1", Digest: "sha256:1"}},
		Items: []api.Item{file("locked", "sha256:2"), oldRef},
	}
	summary := summarize(api.Record{Pulls: []api.Pull{
		{Name: "quay.io/a:1", Digest: "sha256:1", Source: api.FromNetwork},
		{Name: "quay.io/own:1", Digest: "sha256:3", Source: api.FromStandIn},
		{Name: "quay.io/new:1", Digest: "sha256:4", Source: api.FromCache},
		{Name: "quay.io/gone:1", Source: api.Failed},
		file("locked", "sha256:2").Pull(api.FromNetwork),
		file("locked", "sha256:2").Pull(api.FromPin),
		file("retried", "").Pull(api.Failed),
		file("retried", "sha256:5").Pull(api.FromNetwork),
		ref.Pull(api.FromNetwork),
		api.Item{Kind: api.KindModule, Name: "https://proxy.test/m.zip"}.Pull(api.FromNetwork),
		api.Item{Kind: api.KindLive, Name: "https://api.test/"}.Pull(api.FromNetwork),
		api.Item{Kind: api.KindMissing, Name: "https://made.up/"}.Pull(api.Expected),
	}}, pins)
	expect.Equal(t, "the line", summary.String(),
		"fetched 3 images, 2 files, 1 git ref, 1 Go module file; 3 not locked (run `kreg lock`); 1 live; 1 failed")
	expect.OK(t, summary.Refusal())
	expect.Equal(t, "an empty run's line", summarize(api.Record{}, pins).String(), "fetched nothing")
}

func TestRefusalTellsOfAnotherArchitecture(t *testing.T) {
	pins := api.Handover{Items: []api.Item{file("v1/tool_Linux_x86_64.tgz", "sha256:1")}}
	for name, hinted := range map[string]bool{
		"v1/tool_Linux_arm64.tgz":  true,
		"v1/tool_Darwin_arm64.tgz": true,
		"v1/tool_Linux_x86_64.tgz": false,
		"v2/tool_Linux_arm64.tgz":  false,
	} {
		err := summarize(api.Record{Pulls: []api.Pull{file(name, "").Pull(api.Refused)}}, pins).Refusal()
		expect.Error(t, err, name, "kreg lock")
		expect.Equal(t, "the hint for "+name, strings.Contains(err.Error(), "another architecture"), hinted)
	}
}
