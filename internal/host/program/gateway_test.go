package program

import (
	"testing"

	"github.com/kreg-dev/kreg/internal/testing/expect"
)

func TestMayDownload(t *testing.T) {
	t.Chdir(expect.Files(t, t.TempDir(), map[string]string{"charts/app/Chart.yaml": ""}))
	for location, want := range map[string]bool{
		"https://charts.test/app.tgz":    true,
		"oci://ghcr.io/org/app":          true,
		"git::https://git.test/r":        true,
		"github.com/org/r/config?ref=v1": true,
		"repo/app":                       true,
		"":                               false,
		"charts/app":                     false,
		"./gone":                         false,
		"oci://localhost:5001/app":       false,
		"http://127.0.0.1:8080/app.tgz":  false,
		"git@github.com:org/r.git":       false,
		"ssh://git@github.com/org/r.git": false,
		"file:///srv/git/r":              false,
	} {
		expect.Equal(t, location, MayDownload(location), want)
	}
}
