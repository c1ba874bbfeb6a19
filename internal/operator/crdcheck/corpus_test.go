package crdcheck

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/mod/semver"

	"github.com/kreg-dev/kreg/internal/testing/corpus"
)

// TestCorpus checks released operators, whose users did upgrade. KREG_CORPUS
// names a folder of bundles laid out as OPERATOR/VERSION.
func TestCorpus(t *testing.T) {
	series := map[string][]string{}
	for _, manifests := range corpus.Glob(t, "*/*/manifests") {
		bundle := filepath.Dir(manifests)
		series[filepath.Dir(bundle)] = append(series[filepath.Dir(bundle)], bundle)
	}
	var upgrades, downgradesCaught int
	for _, chain := range series {
		slices.SortFunc(chain, func(a, b string) int { return semver.Compare("v"+filepath.Base(a), "v"+filepath.Base(b)) })
		upgrades += len(chain) - 1
		// The last release follows itself, so that lone bundles are read too.
		if got := check(t, Options{}, append(chain, chain[len(chain)-1])...); strings.Contains(got, "breaking:") || strings.Contains(got, "error:") {
			t.Error(got)
		}
		if strings.Contains(check(t, Options{}, chain[len(chain)-1], chain[0]), "breaking:") {
			downgradesCaught++
		}
	}
	if upgrades == 0 || downgradesCaught == 0 {
		t.Errorf("%d upgrades, and %d downgrades found to break", upgrades, downgradesCaught)
	}
}
