package fakeoperator

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kreg-dev/kreg/operator/bundle"
	"github.com/kreg-dev/kreg/operator/crd"
)

func bundlesOf(t *testing.T, opts Options) []*bundle.Bundle {
	t.Helper()
	opts.Name = strings.Repeat("n", maxNameLength)
	opts.Versions = []string{"0.10.0, v0.1.0", "0.2.0"}
	o, err := New(opts)
	if err != nil {
		t.Fatal(err)
	}
	bundles, err := o.Bundles("localhost:5001/op")
	if err != nil {
		t.Fatal(err)
	}
	return bundles
}

func TestEveryVariantIsValidAndConverts(t *testing.T) {
	for name, opts := range map[string]Options{
		"plain":      {},
		"webhooks":   {Webhooks: []string{"all"}, Finalizer: true},
		"own":        {InstallModes: []string{"ownnamespace"}, Webhooks: []string{"validating,mutating"}},
		"dependency": {DependsOn: []string{"other@>=1.0.0 <2.0.0"}},
		"faults":     {Webhooks: []string{"all"}, Crash: []string{"0.1.0"}, BreakCRD: []string{"0.2.0", "0.10.0=drop-version"}, ChangeSelector: []string{"0.2.0"}},
	} {
		for _, b := range bundlesOf(t, opts) {
			if problems := b.Validate(); len(problems) > 0 {
				t.Errorf("%s %s: %v", name, b.CSV.Name, problems)
			}
			if _, err := bundle.Convert(b, bundle.Options{Namespace: b.Package, Certs: bundle.CertManager}); err != nil {
				t.Errorf("%s %s: %v", name, b.CSV.Name, err)
			}
		}
	}
}

func TestFaultsReachOnlyTheirVersions(t *testing.T) {
	var got []string
	for _, b := range bundlesOf(t, Options{
		Crash: []string{"0.2.0"}, NeverReady: []string{"v0.10.0"}, ChangeSelector: []string{"0.2.0"},
		Channels: []string{"stable=0.1.0,0.2.0", "fast"},
	}) {
		d := b.CSV.Spec.InstallStrategy.StrategySpec.DeploymentSpecs[0].Spec
		_, replaces, _ := strings.Cut(b.CSV.Spec.Replaces, ".")
		got = append(got, fmt.Sprint(d.Template.Spec.Containers[0].Image, " ", replaces, b.Channels, d.Template.Spec.Containers[0].Args, len(d.Selector.MatchLabels)))
	}
	want := []string{
		"localhost:5001/op:v0.1.0 [stable fast] [] 1",
		"localhost:5001/op:v0.2.0 v0.1.0[stable fast] [--crash] 2",
		"localhost:5001/op:v0.10.0 v0.2.0[fast] [--never-ready] 2",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestABrokenCRDBreaksOneUpgrade(t *testing.T) {
	for value, want := range map[string]string{"": "", "0.2.0": "spec.size", "0.2.0=drop-version": "v1"} {
		var releases []crd.Release
		for _, b := range bundlesOf(t, Options{BreakCRD: []string{value}}) {
			releases = append(releases, crd.Release{Name: b.CSV.Spec.Version.String(), CRDs: b.CRDs})
		}
		first := crd.Compare(releases[:2]...)
		broken := slices.ContainsFunc(first, func(f crd.Finding) bool { return f.Severity == crd.Breaking && strings.Contains(f.String(), want) })
		if second := crd.Compare(releases[1:]...); broken != (value != "") || len(second) > 0 {
			t.Errorf("--break-crd %q: the upgrades have the findings %v and %v", value, first, second)
		}
	}
}

func TestNewReportsEveryProblem(t *testing.T) {
	_, err := New(Options{
		Name: "Op", Versions: []string{"0.1.0,0.1.0,one,1.0.0+build,0.2.0"}, Channels: []string{"a=0.1.0", "a=0.3.0", "b="},
		InstallModes: []string{"Everywhere,OwnNamespace"}, Webhooks: []string{"conversion,audit"}, DependsOn: []string{"x@soon"},
		Deprecate: []string{"old"}, Crash: []string{"9.9.9"}, BreakCRD: []string{"0.1.0=badly"},
	})
	for _, want := range []string{
		`--name "Op"`, "0.1.0 is listed twice", `"one" is not a semantic`, `"1.0.0+build" cannot be`, `--channel: "0.3.0"`, `--channel "a"`, `--channel "b="`,
		`"Everywhere"`, "drop OwnNamespace", `"audit"`, `"x@soon"`, `"old"`, `--crash: "9.9.9"`, "remove-field and drop-version",
	} {
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("want %q in:\n%v", want, err)
		}
	}
	if _, err := New(Options{Name: "op", Versions: []string{"0.1.0,0.2.0"}, Channels: []string{"a=0.1.0"}}); !strings.Contains(fmt.Sprint(err), "0.2.0 is in no channel") {
		t.Errorf("a version outside every channel: %v", err)
	}
}

func TestWriteBundlesKeepsEdits(t *testing.T) {
	dir, bundles := t.TempDir(), bundlesOf(t, Options{})
	for range 2 {
		if _, err := WriteBundles(dir, bundles, false); err != nil {
			t.Fatal(err)
		}
	}
	edit := filepath.Join(dir, "0.2.0", "manifests", "mine.yaml")
	if err := os.WriteFile(edit, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, force := range []bool{false, true} {
		_, err := WriteBundles(dir, bundles, force)
		if _, statErr := os.Stat(edit); (err == nil) != force || (statErr == nil) == force {
			t.Errorf("force=%v: writing gave %v, and the edit %v", force, err, statErr)
		}
	}
	if b, err := bundle.FromFS(os.DirFS(filepath.Join(dir, "0.2.0"))); err != nil || b.CSV.Name != bundles[1].CSV.Name {
		t.Errorf("reading the bundle back: %v", err)
	}
}
