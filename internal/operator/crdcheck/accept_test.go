package crdcheck

import (
	"fmt"
	"testing"

	"github.com/kreg-dev/kreg/internal/testing/expect"
)

func TestAccept(t *testing.T) {
	inDir(t, map[string]string{
		"old.yaml": widgetCRD("a", "b", "c"),
		"new.yaml": widgetCRD("a"),
		"accept.yaml": `version: 1
accept:
- {crd: widgets.x.io, check: field-removed, version: v1, path: .spec.c, reason: never read}
- {crd: widgets.x.io, check: field-removed, version: v2, reason: another version}
- {crd: widgets.x.io, check: type, reason: another check}
- {crd: widgets.x.io, check: field-removed, new: "5", reason: another value}
`,
		"bad.yaml":   "accept:\n- {crd: a, check: b}\n- {crd: a, check: b, reason: c, pth: d}",
		"newer.yaml": "version: 2",
	})
	accept, err := ReadAccept("accept.yaml")
	if err != nil {
		t.Fatal(err)
	}
	expect.Contains(t, check(t, Options{Accept: accept}, "old.yaml", "new.yaml"),
		"accept.yaml:4 accepts nothing", "accept.yaml:5 accepts nothing", "accept.yaml:6 accepts nothing",
		fieldGone+"accepted: widgets.x.io v1 spec.c: field removed: string -> (none) [field-removed] (never read)\n")

	for file, want := range map[string][]string{
		"bad.yaml":   {"bad.yaml:2: accept[0].reason: missing", "bad.yaml:3", "pth"},
		"newer.yaml": {"upgrade kreg"},
		"none.yaml":  {"none.yaml does not exist"},
	} {
		_, err := ReadAccept(file)
		expect.Contains(t, fmt.Sprint(err), want...)
	}
}
