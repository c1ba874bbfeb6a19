package fakeoperator

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/blang/semver/v4"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// parser fills an Operator, and collects what is wrong with the options.
type parser struct {
	Operator
	problems []error
}

func (p *parser) problemf(format string, args ...any) {
	p.problems = append(p.problems, fmt.Errorf(format, args...))
}

// split flattens flags that are repeated, or hold lists, or both.
func split(values []string) []string {
	return strings.FieldsFunc(strings.Join(values, ","), func(r rune) bool { return r == ',' || r == ' ' })
}

func (p *parser) parseVersions(versions []string) {
	if len(versions) == 0 || len(versions) > maxVersions {
		p.problemf("--versions: give between 1 and %d, such as 0.1.0,0.2.0", maxVersions)
		return
	}
	for _, text := range versions {
		version, err := semver.Parse(strings.TrimPrefix(text, "v"))
		switch {
		case err != nil:
			p.problemf("--versions: %q is not a semantic version, such as 0.1.0", text)
		case len(validation.IsDNS1123Subdomain("v"+version.String())) > 0 || len(text) > 30:
			p.problemf("--versions: %q cannot be part of an object's name; "+
				"leave out capitals and +, and keep it within 30 characters", text)
		case p.index(text) >= 0:
			p.problemf("--versions: %s is listed twice", text)
		default:
			p.releases = append(p.releases, release{version: version})
		}
	}
	slices.SortFunc(p.releases, func(a, b release) int { return a.version.Compare(b.version) })
	for i := 1; i < len(p.releases); i++ {
		p.releases[i].replaces = p.csvName(p.releases[i-1].version.String())
	}
}

// release returns the release that a flag names, or nil after noting the problem.
func (p *parser) release(flag, version string) *release {
	i := p.index(version)
	if i < 0 {
		p.problemf("--%s: %q is not one of --versions", flag, version)
		return nil
	}
	return &p.releases[i]
}

func (p *parser) parseChannels(values []string) {
	if len(values) == 0 {
		values = []string{"stable"}
	}
	for _, value := range values {
		p.parseChannel(value)
	}
	for _, r := range p.releases {
		if len(p.channelsOf(r)) == 0 {
			p.problemf("--channel: version %s is in no channel; add it to one, or drop it from --versions", r.version)
		}
	}
}

func (p *parser) parseChannel(value string) {
	names, versions, hasVersions := strings.Cut(value, "=")
	var members []string
	for _, version := range split([]string{versions}) {
		if r := p.release("channel", version); r != nil {
			members = append(members, r.version.String())
		}
	}
	if names == "" || (hasVersions && versions == "") {
		p.problemf("--channel %q: write NAME or NAME=VERSION,VERSION", value)
	}
	for _, name := range split([]string{names}) {
		if len(validation.IsDNS1123Subdomain(name)) > 0 || p.hasChannel(name) {
			p.problemf("--channel %q: give each channel a name of its own, in lower-case letters, digits, dots and dashes",
				name)
		}
		p.channels = append(p.channels, channel{name: name, versions: members})
	}
}

func (p *parser) parseFaults(opts Options) {
	for _, version := range split(opts.Crash) {
		if r := p.release("crash", version); r != nil {
			r.crashes = true
		}
	}
	for _, version := range split(opts.NeverReady) {
		if r := p.release("never-ready", version); r != nil {
			r.neverReady = true
		}
	}
	for _, version := range split(opts.ChangeSelector) {
		if r := p.release("change-selector", version); r != nil {
			r.selector = r.version.String()
		}
	}
	for _, value := range split(opts.BreakCRD) {
		p.parseBreakCRD(value)
	}
	for i := 1; i < len(p.releases); i++ {
		p.releases[i].inherit(p.releases[i-1])
	}
}

func (p *parser) parseBreakCRD(value string) {
	version, how, _ := strings.Cut(value, "=")
	how = cmp.Or(how, removeField)
	if how != removeField && how != dropVersion {
		p.problemf("--break-crd %q: the ways to break it are %s and %s", value, removeField, dropVersion)
		return
	}
	r := p.release("break-crd", version)
	if r == nil {
		return
	}
	if how == removeField {
		r.fieldRemoved = true
	} else {
		r.versionDropped = true
	}
}

// inherit keeps the previous release's changes to the CRD and the selector.
func (r *release) inherit(previous release) {
	r.fieldRemoved = r.fieldRemoved || previous.fieldRemoved
	r.versionDropped = r.versionDropped || previous.versionDropped
	r.selector = cmp.Or(r.selector, previous.selector)
}

func (p *parser) parseDeprecations(values []string) {
	for _, value := range values {
		if i := p.index(value); i >= 0 {
			value = p.releases[i].version.String()
		} else if value != p.name && !p.hasChannel(value) {
			p.problemf("--deprecate: %q is not a version, a channel or the operator's name", value)
		}
		if !slices.Contains(p.deprecated, value) {
			p.deprecated = append(p.deprecated, value)
		}
	}
}

func (p *parser) parseWebhooks(values []string) {
	all := []string{validating, mutating, conversion}
	for _, value := range values {
		switch {
		case value == "all":
			p.webhooks = append(p.webhooks, all...)
		case slices.Contains(all, value):
			p.webhooks = append(p.webhooks, value)
		default:
			p.problemf("--webhooks: %q is not one of all, %s", value, strings.Join(all, ", "))
		}
	}
}

func allInstallModes() []v1alpha1.InstallModeType {
	return []v1alpha1.InstallModeType{
		v1alpha1.InstallModeTypeOwnNamespace, v1alpha1.InstallModeTypeSingleNamespace,
		v1alpha1.InstallModeTypeMultiNamespace, v1alpha1.InstallModeTypeAllNamespaces,
	}
}

func (p *parser) parseInstallModes(values []string) {
	all := allInstallModes()
	for _, value := range values {
		i := slices.IndexFunc(all, func(mode v1alpha1.InstallModeType) bool { return strings.EqualFold(string(mode), value) })
		switch {
		case i < 0:
			p.problemf("--install-modes: %q is not one of %s", value, all)
		case p.has(conversion) && all[i] != v1alpha1.InstallModeTypeAllNamespaces:
			p.problemf("--install-modes: OLM allows a conversion webhook only with AllNamespaces alone; "+
				"drop %s or the webhook", all[i])
		default:
			p.installModes = append(p.installModes, all[i])
		}
	}
	if p.has(conversion) {
		p.installModes = []v1alpha1.InstallModeType{v1alpha1.InstallModeTypeAllNamespaces}
	} else if len(values) == 0 {
		p.installModes = all
	}
}

func (p *parser) parseDependencies(values []string) {
	for _, value := range values {
		name, versions, _ := strings.Cut(value, "@")
		versions = cmp.Or(versions, ">=0.0.0")
		if _, err := semver.ParseRange(versions); err != nil {
			p.problemf("--depends-on %q: %q is not a range that OLM reads; write one like '>=0.1.0 <0.3.0'", value, versions)
		} else if len(validation.IsDNS1123Label(name)) > 0 || name == p.name {
			p.problemf("--depends-on %q: name another package, as PACKAGE or as 'PACKAGE@>=0.2.0'", value)
		}
		p.dependencies = append(p.dependencies, dependency{name, versions})
	}
}
