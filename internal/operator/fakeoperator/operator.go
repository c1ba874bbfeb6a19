// Package fakeoperator makes an operator out of nothing: an image, a bundle for
// each version and a catalog. Package manager is what runs in the image.
package fakeoperator

import (
	"errors"
	"slices"
	"strings"

	"github.com/blang/semver/v4"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Options describe an operator, in the words of the flags that they come from.
type Options struct {
	Name     string
	Versions []string
	// Channels are NAME or NAME=VERSION,VERSION. The first is the default.
	Channels     []string
	InstallModes []string
	// Webhooks are any of validating, mutating and conversion, or all.
	Webhooks []string
	// DependsOn are PACKAGE or PACKAGE@RANGE.
	DependsOn []string
	// Deprecate are versions, channels or the operator's name.
	Deprecate []string
	Finalizer bool

	// Crash and NeverReady are the versions that fail so.
	Crash, NeverReady []string
	// BreakCRD are VERSION, VERSION=remove-field or VERSION=drop-version.
	// Later versions keep the change.
	BreakCRD []string
	// ChangeSelector are versions whose Deployment has a new selector.
	ChangeSelector []string
}

const (
	// maxNameLength keeps NAME-service.NAME within the 64 bytes of a
	// certificate's common name, which OLM and cert-manager both fill in so.
	maxNameLength = 27
	maxVersions   = 100

	validating  = "validating"
	mutating    = "mutating"
	conversion  = "conversion"
	removeField = "remove-field"
	dropVersion = "drop-version"
)

// Operator is a checked set of Options.
type Operator struct {
	name         string
	releases     []release // oldest first
	channels     []channel
	installModes []v1alpha1.InstallModeType
	webhooks     []string
	dependencies []dependency
	deprecated   []string
	finalizer    bool
}

// release is one version, with the faults that it has or inherits.
type release struct {
	version                      semver.Version
	replaces                     string
	crashes, neverReady          bool
	fieldRemoved, versionDropped bool
	selector                     string // the version that last changed it
}

type channel struct {
	name     string
	versions []string // all, if nil
}

type dependency struct {
	PackageName string `json:"packageName"`
	Version     string `json:"version"`
}

// New checks opts, and reports all that is wrong with them.
func New(opts Options) (*Operator, error) {
	p := &parser{Operator: Operator{name: opts.Name, finalizer: opts.Finalizer}}
	if len(validation.IsDNS1035Label(opts.Name)) > 0 || len(opts.Name) > maxNameLength {
		p.problemf("--name %q: use at most %d lower-case letters, digits and dashes, starting with a letter",
			opts.Name, maxNameLength)
	}
	p.parseVersions(split(opts.Versions))
	if len(p.releases) > 0 {
		p.parseChannels(opts.Channels)
		p.parseFaults(opts)
		p.parseDeprecations(split(opts.Deprecate))
	}
	p.parseWebhooks(split(opts.Webhooks))
	p.parseInstallModes(split(opts.InstallModes))
	p.parseDependencies(opts.DependsOn)
	if len(p.problems) > 0 {
		return nil, errors.Join(p.problems...)
	}
	return &p.Operator, nil
}

// Group returns the API group of the operator called name.
func Group(name string) string { return name + ".example.com" }

// TargetNamespaces returns namespaces for the operator to watch, if none of its
// install modes does without them.
func (o *Operator) TargetNamespaces() []string {
	supports := func(mode v1alpha1.InstallModeType) bool { return slices.Contains(o.installModes, mode) }
	switch {
	case supports(v1alpha1.InstallModeTypeAllNamespaces), supports(v1alpha1.InstallModeTypeOwnNamespace):
		return nil
	case supports(v1alpha1.InstallModeTypeSingleNamespace):
		return []string{o.name + "-a"}
	default:
		return []string{o.name + "-a", o.name + "-b"}
	}
}

func (o *Operator) csvName(version string) string { return o.name + ".v" + version }

func (o *Operator) has(webhook string) bool { return slices.Contains(o.webhooks, webhook) }

// index is the position of a version among the releases, or -1.
func (o *Operator) index(version string) int {
	version = strings.TrimPrefix(version, "v")
	return slices.IndexFunc(o.releases, func(r release) bool { return r.version.String() == version })
}

func (o *Operator) hasChannel(name string) bool {
	return slices.ContainsFunc(o.channels, func(c channel) bool { return c.name == name })
}

func (o *Operator) channelsOf(r release) []string {
	var names []string
	for _, c := range o.channels {
		if c.versions == nil || slices.Contains(c.versions, r.version.String()) {
			names = append(names, c.name)
		}
	}
	return names
}
