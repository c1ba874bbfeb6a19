// Package report turns the daemon's record of pulls into a verdict on whether a
// test run was hermetic.
package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/image/imageref"
)

// Report is what was pulled.
type Report struct {
	// Pulls are sorted by name, and include those that were refused or failed.
	Pulls []api.Pull `json:"pulls"`
	// NetworkBytes counts the pulls that needed the network, and Bytes all.
	Bytes        int64 `json:"bytes"`
	NetworkBytes int64 `json:"networkBytes"`
	// Problems are why the run was not hermetic.
	Problems []Problem `json:"problems"`
}

// Problem is one name that keeps a run from being hermetic.
type Problem struct {
	Name    string     `json:"name"`
	Source  api.Source `json:"source"`
	Message string     `json:"message"`
}

// New reports on pulls. declared says whether kreg.yaml means a stand-in of
// that name to hide a pin.
func New(pulls []api.Pull, declared func(name string) bool) Report {
	r := Report{Pulls: append([]api.Pull{}, pulls...), Problems: []Problem{}}
	slices.SortStableFunc(r.Pulls, func(a, b api.Pull) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Cluster, b.Cluster), a.Last.Compare(b.Last))
	})
	for _, pull := range r.Pulls {
		r.Bytes += pull.Bytes
		if pull.Source == api.FromNetwork {
			r.NetworkBytes += pull.Bytes
		}
		problem := Problem{Name: Requested(pull), Source: pull.Source, Message: fault(pull, declared)}
		if problem.Message != "" && !slices.Contains(r.Problems, problem) {
			r.Problems = append(r.Problems, problem)
		}
	}
	return r
}

func fault(pull api.Pull, declared func(string) bool) string {
	name := Requested(pull)
	switch {
	case pull.Source == api.FromNetwork:
		return "came from the network; pin it with `kreg lock`, and run `kreg pull` before the tests"
	case pull.Source == api.Refused:
		return fmt.Sprintf("was refused offline; run `kreg pull %s` and `kreg lock`", name)
	case pull.Source == api.Failed:
		return "needed the network, and failed: " + pull.Reason
	case pull.HiddenPin != "" && pull.HiddenPin != pull.Digest && !declared(pull.Name):
		return fmt.Sprintf("is a stand-in that hid its pin; run `kreg rm %s`, or list it under standIns in kreg.yaml", name)
	}
	return ""
}

// Requested returns the name as it was asked for: with its tag, or else its digest.
func Requested(pull api.Pull) string {
	if ref, err := imageref.FromString(pull.Name); err == nil && ref.Identifier() == "" && pull.Digest != "" {
		return pull.Name + "@" + pull.Digest
	}
	return pull.Name
}

// OfClusters returns the pulls of those clusters' nodes.
func OfClusters(pulls []api.Pull, clusters ...string) []api.Pull {
	return slices.DeleteFunc(slices.Clone(pulls), func(pull api.Pull) bool { return !slices.Contains(clusters, pull.Cluster) })
}
