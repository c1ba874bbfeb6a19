// Package outcome holds the report of an upgrade test, and writes it as a
// matrix and as JUnit XML. Its types are also the JSON output.
package outcome

import "slices"

// Status is how a step, a path or a whole test ended.
type Status string

// A skipped step follows a failed one, or belongs to a dry run.
const (
	Passed  Status = "passed"
	Failed  Status = "failed"
	Skipped Status = "skipped"
)

// Report is the outcome of a plan.
type Report struct {
	Status   Status    `json:"status"`
	Releases []Release `json:"releases"`
	Paths    []Path    `json:"paths"`
}

// Release says what a release of the plan turned out to be.
type Release struct {
	Name string `json:"name"`
	// Selector is what chose Version, if the plan did not state it.
	Selector string `json:"selector,omitempty"`
	Version  string `json:"version,omitempty"`
	Method   string `json:"method"`
	Source   string `json:"source"`
}

// Path is the outcome of one chain of releases.
type Path struct {
	Name     string   `json:"name"`
	Releases []string `json:"releases"`
	Status   Status   `json:"status"`
	Seconds  float64  `json:"seconds"`
	Steps    []Step   `json:"steps"`
	// Artifacts is the directory with the evidence of a failure.
	Artifacts string `json:"artifacts,omitempty"`
	// Kept is the context of a cluster that was left as it failed.
	Kept string `json:"kept,omitempty"`
}

// Step is the outcome of one step of a path.
type Step struct {
	Name StepName `json:"name"`
	// Detail names the check or the set-up step.
	Detail string `json:"detail,omitempty"`
	// Hop is the index in the path of the release that the step belongs to.
	Hop     int      `json:"hop"`
	Status  Status   `json:"status"`
	Seconds float64  `json:"seconds"`
	Error   string   `json:"error,omitempty"`
	Notes   []string `json:"notes,omitempty"`
}

// StepName is a column of the matrix.
type StepName string

// The steps, in the order in which they run.
const (
	Cluster       StepName = "cluster"
	Setup         StepName = "setup"
	Before        StepName = "before"
	Install       StepName = "install"
	CRDCheck      StepName = "crd-check"
	Upgrade       StepName = "upgrade"
	Ready         StepName = "ready"
	StaleCRDs     StepName = "stale-crds"
	Intact        StepName = "intact"
	After         StepName = "after"
	Samples       StepName = "samples"
	Checks        StepName = "checks"
	Steady        StepName = "steady"
	DeleteSamples StepName = "delete-samples"
	Uninstall     StepName = "uninstall"
	CleanUp       StepName = "clean-up"
)

// Failure returns the first step that failed, or nil.
func (p *Path) Failure() *Step {
	if i := slices.IndexFunc(p.Steps, func(s Step) bool { return s.Status == Failed }); i >= 0 {
		return &p.Steps[i]
	}
	return nil
}

// Title names a step within its path.
func (p *Path) Title(s Step) string {
	title := p.Releases[s.Hop] + ": " + string(s.Name)
	if s.Detail != "" {
		title += ": " + s.Detail
	}
	return title
}

// Count returns the number of paths that have a status.
func (r *Report) Count(status Status) int {
	n := 0
	for _, path := range r.Paths {
		if path.Status == status {
			n++
		}
	}
	return n
}
