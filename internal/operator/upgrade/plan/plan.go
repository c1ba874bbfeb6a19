// Package plan owns the file that says which upgrades to test, and how.
package plan

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	// DefaultFile is the plan that is read when none is named.
	DefaultFile = "kreg-upgrade.yaml"
	// Placeholder stands for a release's version in its source and in checks.
	Placeholder = "${version}"

	formatVersion    = 1
	devRelease       = "dev"
	defaultNamespace = "upgrade-test"
	defaultTimeout   = 5 * time.Minute
	defaultSettle    = 15 * time.Second
)

// Plan names releases, and the paths between them to test.
type Plan struct {
	Version int `yaml:"version"`
	// Name is that of the Helm release. It defaults to the first chart's.
	Name      string `yaml:"name"`
	Namespace string `yaml:"namespace"`
	// Timeout bounds each step.
	Timeout time.Duration `yaml:"timeout"`
	// Settle is how long a release must run unharmed once its upgrade is ready.
	Settle   *time.Duration `yaml:"settle"`
	Cluster  Cluster        `yaml:"cluster"`
	Setup    []Setup        `yaml:"setup"`
	Releases []Release      `yaml:"releases"`
	// Paths are chains of release names.
	Paths [][]string `yaml:"paths"`
	// Samples are applied once the first release of a path is ready.
	Samples []string `yaml:"samples"`
	// Checks run at every release.
	Checks []Check `yaml:"checks"`
	// Accept is a file of CRD findings that are intended.
	Accept string `yaml:"accept"`
	// ApplyCRDs applies a chart's crds/ before each helm upgrade.
	ApplyCRDs bool `yaml:"applyCRDs"`

	// Dir is what relative paths start from, and where commands run.
	Dir string `yaml:"-"`
}

// Cluster shapes the kind cluster of each path.
type Cluster struct {
	Config string `yaml:"config"`
	Image  string `yaml:"image"`
	// OLM is a release to install there. In a cluster that exists it only chooses between v0 and v1.
	OLM string `yaml:"olm"`
}

// Setup is something that the operator needs first: a command, or a Source.
type Setup struct {
	Name      string `yaml:"name"`
	Namespace string `yaml:"namespace"`
	Run       string `yaml:"run"`
	Source    `yaml:",inline"`
}

// Release is one version of the operator.
type Release struct {
	// Name defaults to the version as written.
	Name      string `yaml:"name"`
	Source    `yaml:",inline"`
	ApplyCRDs *bool    `yaml:"applyCRDs"`
	Samples   []string `yaml:"samples"`
	Checks    []Check  `yaml:"checks"`
	// Before and After are shell commands to run around the hop to this release.
	Before []string `yaml:"before"`
	After  []string `yaml:"after"`
}

// Check is polled until it holds. It has one of Condition, Field, NotRestarted and Run.
type Check struct {
	Name string `yaml:"name"`
	// Object and NotRestarted are KIND/NAME or KIND.GROUP/NAME.
	Object     string `yaml:"object"`
	APIVersion string `yaml:"apiVersion"`
	Namespace  string `yaml:"namespace"`
	// Condition is TYPE or TYPE=STATUS.
	Condition string `yaml:"condition"`
	// Field is a JSONPath. Without Equals it need only have a value.
	Field        string        `yaml:"field"`
	Equals       *string       `yaml:"equals"`
	NotRestarted string        `yaml:"notRestarted"`
	Run          string        `yaml:"run"`
	Timeout      time.Duration `yaml:"timeout"`
}

// FieldTemplate returns Field as kubectl's -o jsonpath would take it.
func (c Check) FieldTemplate() string {
	if strings.HasPrefix(c.Field, "{") {
		return c.Field
	}
	return "{." + strings.TrimPrefix(c.Field, ".") + "}"
}

// Path returns where a path that the plan names is.
func (p *Plan) Path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(p.Dir, name)
}

// Release returns the release of that name, or nil.
func (p *Plan) Release(name string) *Release {
	if i := slices.IndexFunc(p.Releases, func(r Release) bool { return r.Name == name }); i >= 0 {
		return &p.Releases[i]
	}
	return nil
}

// Target names the build in hand: the release called dev, or else the last.
func (p *Plan) Target() string {
	if p.Release(devRelease) != nil {
		return devRelease
	}
	return p.Releases[len(p.Releases)-1].Name
}

func (p *Plan) fillDefaults() {
	p.Namespace = cmp.Or(p.Namespace, defaultNamespace)
	p.Timeout = cmp.Or(p.Timeout, defaultTimeout)
	p.Settle = cmp.Or(p.Settle, new(defaultSettle))
	for i := range p.Releases {
		p.Releases[i].Name = cmp.Or(p.Releases[i].Name, p.Releases[i].Version)
	}
	for i, step := range p.Setup {
		// A packaged dependency outlives a path, so it keeps out of the path's namespace.
		if step.Helm != nil || step.Bundle != nil || step.OLM != nil {
			step.Namespace = cmp.Or(step.Namespace, step.Name)
		}
		p.Setup[i].Namespace = cmp.Or(step.Namespace, p.Namespace)
	}
	if len(p.Paths) == 0 {
		for _, r := range p.Releases {
			if target := p.Target(); r.Name != target {
				p.Paths = append(p.Paths, []string{r.Name, target})
			}
		}
	}
}
