// Package report turns the daemon's record of pulls into a verdict on whether a
// test run was hermetic.
package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/project/lockfile"
)

// Report is what was pulled.
type Report struct {
	// Pulls are sorted by name, and include those that were refused or failed.
	Pulls []api.Pull `json:"pulls"`
	// NetworkBytes counts the pulls that needed the network, and Bytes all.
	Bytes        int64 `json:"bytes"`
	NetworkBytes int64 `json:"networkBytes"`
	// Dropped counts the pulls that the record had no room for.
	Dropped int `json:"dropped,omitempty"`
	// Problems are why the run was not hermetic, or is not known to be.
	Problems []Problem `json:"problems"`
	// Misses are what is still not served, each with its likely cure.
	Misses []Miss `json:"misses,omitempty"`
}

// Problem is one name that keeps a run from being hermetic. It has no Source if it
// is about the record as a whole.
type Problem struct {
	// Kind is empty for an image.
	Kind    api.Kind   `json:"kind,omitempty"`
	Name    string     `json:"name"`
	Source  api.Source `json:"source"`
	Message string     `json:"message"`
}

// Judge holds pulls against a project's files.
type Judge struct {
	Lock *lockfile.File
	// DeclaresStandIn says whether kreg.yaml means a stand-in of that name to hide a pin.
	DeclaresStandIn func(name string) bool
	// Misses are those of the record, from an [Adviser].
	Misses []Miss
}

// Report reports on the pulls since the last reset.
func (j Judge) Report(record api.Record) Report {
	r := Report{Pulls: append([]api.Pull{}, record.Pulls...), Dropped: dropped(record), Misses: j.Misses}
	slices.SortStableFunc(r.Pulls, func(a, b api.Pull) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Cluster, b.Cluster), a.Last.Compare(b.Last))
	})
	for _, pull := range r.Pulls {
		r.Bytes += pull.Bytes
		if pull.Source == api.FromNetwork {
			r.NetworkBytes += pull.Bytes
		}
	}
	r.Problems = j.problems(r.Pulls)
	if r.Dropped > 0 {
		r.Problems = append(r.Problems, Problem{Name: "the record", Message: overflowMessage(r.Dropped)})
	}
	return r
}

// ClustersWithProblems names the clusters whose pulls would fail a check.
func (j Judge) ClustersWithProblems(pulls []api.Pull) []string {
	record := api.Record{Pulls: pulls}
	return slices.DeleteFunc(Clusters(record), func(cluster string) bool {
		return len(j.problems(OfClusters(record, cluster).Pulls)) == 0
	})
}

func (j Judge) problems(pulls []api.Pull) []Problem {
	problems := []Problem{}
	seen := map[Problem]bool{}
	notFound := notFoundImages(pulls)
	for _, pull := range pulls {
		problem := Problem{Kind: pull.Kind, Name: Requested(pull), Source: pull.Source}
		hint := HintFor(j.Misses, problem.Name)
		switch {
		case pull.IsImage() && pull.Source == api.Failed && isOwn(pull):
			continue // It needed no network.
		case !pull.IsImage() && notFound[problem.Name]:
			continue // The image's own row tells of it.
		case hint != "" && pull.Source == api.Refused:
			problem.Message = "was refused offline; " + hint
		case hint != "" && pull.Source == api.Failed:
			problem.Message = "needed the network, and failed: " + pull.Reason + "; " + hint
		case pull.Kind == api.KindModule && pull.Source == api.FromNetwork:
			problem.Name = "Go modules"
			problem.Message = "came from the network; fetch them before the tests, or bring them with `kreg import`"
		case !pull.IsImage():
			problem.Message = j.itemFault(pull)
		case pull.Source == api.Failed && notFound[problem.Name]:
			problem.Message = j.fault(pull) + "; " + notFoundAdvice
		default:
			problem.Message = j.fault(pull)
		}
		if problem.Message != "" && !seen[problem] {
			seen[problem] = true
			problems = append(problems, problem)
		}
	}
	return append(problems, Mismatches(j.Lock, pulls)...)
}

func (j Judge) fault(pull api.Pull) string {
	name := Requested(pull)
	hidPin := pull.HiddenPin != "" && pull.HiddenPin != pull.Digest
	switch {
	case pull.Source == api.FromNetwork:
		return "came from the network; pin it with `kreg lock`, and run `kreg pull` before the tests"
	case pull.Source == api.Refused:
		return fmt.Sprintf("was refused offline; run `kreg pull %s` and `kreg lock`", name)
	case pull.Source == api.Failed:
		return "needed the network, and failed: " + pull.Reason
	case hidPin && !j.DeclaresStandIn(pull.Name):
		return fmt.Sprintf("is a stand-in that hid its pin; run `kreg rm %s`, or list it under standIns in kreg.yaml", name)
	}
	return ""
}

// isOwn reports whether an image's row is of a name in kreg itself.
func isOwn(pull api.Pull) bool {
	ref, err := imageref.FromString(pull.Name)
	return err == nil && !imageref.IsUpstream(ref.Repository)
}

// Requested returns the name as it was asked for: an image's with its tag or else its
// digest, and any other thing's key.
func Requested(pull api.Pull) string {
	if pull.Item != nil {
		return pull.Item.Key()
	}
	ref, err := imageref.FromString(pull.Name)
	if err == nil && ref.Identifier() == "" && pull.Digest != "" {
		return pull.Name + "@" + pull.Digest
	}
	return pull.Name
}
