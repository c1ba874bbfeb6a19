package outcome

import (
	"encoding/xml"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func example() *Report {
	return &Report{
		Releases: []Release{{Name: "old", Selector: "latest", Version: "1.2.0", Method: "helm", Source: "repo/op"}, {Name: "dev", Method: "kustomize", Source: "config"}},
		Paths: []Path{{Name: "old -> dev", Releases: []string{"old", "dev"}, Status: Failed, Artifacts: "out/1", Steps: []Step{
			{Name: Install, Status: Passed},
			{Name: Upgrade, Hop: 1, Status: Passed},
			{Name: Checks, Detail: "a", Hop: 1, Status: Passed},
			{Name: Checks, Detail: `<b> & "c"`, Hop: 1, Status: Failed, Error: "it broke]]>\n  | \x1b[31mred"},
			{Name: Uninstall, Hop: 1, Status: Skipped},
		}}},
	}
}

func TestText(t *testing.T) {
	want := `RELEASE  VERSION         METHOD     SOURCE
old      1.2.0 (latest)  helm       repo/op
dev      -               kustomize  config

PATH     install upgrade checks uninstall
old      ok
 -> dev          ok      FAIL   -

FAIL old -> dev, at dev: checks: <b> & "c"
  it broke]]>
    | ` + "\x1b" + `[31mred
  Events, logs and objects are in out/1

0 passed, 1 failed, 0 not run
`
	if diff := cmp.Diff(want, example().Text()); diff != "" {
		t.Error(diff)
	}
}

func TestJUnitKeepsTextAsText(t *testing.T) {
	data, err := example().JUnit()
	if err != nil {
		t.Fatal(err)
	}
	var got junitSuites
	if err := xml.Unmarshal(data, &got); err != nil {
		t.Fatalf("%v in:\n%s", err, data)
	}
	failed := got.Suites[0].Cases[3]
	if got.junitCounts != (junitCounts{Tests: 5, Failures: 1, Skipped: 1}) || failed.Name != `dev: checks: <b> & "c"` || failed.Failure.Message != "it broke]]>" {
		t.Errorf("got:\n%s", data)
	}
}
