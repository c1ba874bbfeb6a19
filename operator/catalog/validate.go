package catalog

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/distribution/reference"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kreg-dev/kreg/operator/internal/property"
)

// Validate applies the rules of "opm validate" and returns every problem, by
// package. Like opm, it pulls no images and does not resolve dependencies.
func (c *Catalog) Validate() Problems {
	var problems Problems
	for _, p := range c.split() {
		v := newValidator(p)
		v.checkPackage()
		v.checkChannels()
		v.checkBundles()
		v.checkDeprecations()
		problems = append(problems, v.problems...)
	}
	return problems
}

// validator collects the problems of one package.
type validator struct {
	*part
	channels, bundles map[string]bool
	problems          []Problem
}

func newValidator(p *part) *validator {
	v := &validator{part: p, channels: map[string]bool{}, bundles: map[string]bool{}}
	for _, ch := range p.Channels {
		v.channels[ch.Name] = true
	}
	for _, b := range p.Bundles {
		v.bundles[b.Name] = true
	}
	return v
}

// report adds a problem in the channel or bundle that at names, if any.
func (v *validator) report(at Problem, format string, args ...any) {
	at.Package = v.name
	at.Message = fmt.Sprintf(format, args...)
	v.problems = append(v.problems, at)
}

func (v *validator) checkPackage() {
	var at Problem
	if len(v.Packages) == 0 {
		if len(v.Channels)+len(v.Bundles)+len(v.Deprecations) > 0 {
			v.report(at, "unknown package: no olm.package blob has this name; "+
				"add one, or correct the package field of %s", v.firstUser())
		}
		return
	}
	if len(v.Packages) > 1 {
		v.report(at, "duplicate package: %d olm.package blobs have this name; keep one", len(v.Packages))
	}
	if len(validation.IsDNS1123Label(v.name)) > 0 {
		v.report(at, "the name must be 1 to 63 lower-case letters, digits and inner dashes")
	}
	channels := strings.Join(slices.Sorted(maps.Keys(v.channels)), ", ")
	switch name := v.Packages[0].DefaultChannel; {
	case len(v.Channels) == 0:
		v.report(at, "has no channel; add an olm.channel blob that lists its bundles")
	case name == "":
		v.report(at, "has no default channel; set defaultChannel to one of: %s", channels)
	case !v.channels[name]:
		v.report(at, "the default channel %q does not exist; set defaultChannel to one of: %s", name, channels)
	}
}

// firstUser names a blob that refers to the package.
func (v *validator) firstUser() string {
	switch {
	case len(v.Channels) > 0:
		return fmt.Sprintf("channel %q", v.Channels[0].Name)
	case len(v.Bundles) > 0:
		return fmt.Sprintf("bundle %q", v.Bundles[0].Name)
	default:
		return "its olm.deprecations blob"
	}
}

func (v *validator) checkBundles() {
	listed := map[string]bool{}
	for _, ch := range v.Channels {
		for _, e := range ch.Entries {
			listed[e.Name] = true
		}
	}
	byVersion := map[string]string{}
	for i, b := range v.Bundles {
		at := Problem{Bundle: b.Name}
		switch {
		case b.Name == "":
			v.report(at, "the bundle with image %q has no name; name it after its ClusterServiceVersion", b.Image)
			continue
		case i > 0 && v.Bundles[i-1].Name == b.Name:
			v.report(at, "duplicate bundle, with images %q and %q; keep one", v.Bundles[i-1].Image, b.Image)
		case !listed[b.Name]:
			v.report(at, "is in no channel; add it to the entries of one")
		}
		v.checkContent(b)
		v.checkVersion(b, byVersion)
	}
}

// checkVersion also records the bundle in byVersion, which holds those before it.
func (v *validator) checkVersion(b Bundle, byVersion map[string]string) {
	at := Problem{Bundle: b.Name}
	version, err := b.version()
	if err != nil {
		v.report(at, "%v", err)
		return
	}
	if want := v.name + "-v" + version.String(); version.release != "" && b.Name != want {
		v.report(at, "a bundle with a release must be named %q", want)
	}
	if other, taken := byVersion[version.String()]; taken && other != b.Name {
		v.report(at, "duplicate version: %q is %s too; give each bundle its own", other, version)
	}
	byVersion[version.String()] = b.Name
}

func (v *validator) checkContent(b Bundle) {
	at := Problem{Bundle: b.Name}
	for _, p := range b.Properties {
		if p.Type == property.TypePackage {
			continue // Bundle.version checks it.
		}
		if err := property.CheckShape(p.Type, p.Value); err != nil {
			v.report(at, "property %s: %v", p.Type, err)
		}
	}
	holdsManifests := slices.ContainsFunc(b.Properties, func(p Property) bool { return p.Type == property.TypeObject })
	if b.Image == "" && !holdsManifests {
		v.report(at, "has no image; set one")
	}
	checkImage := func(what, image string) {
		if _, err := reference.ParseNormalizedNamed(image); image != "" && err != nil {
			v.report(at, "%s %q is not an image name: %v", what, image, err)
		}
	}
	checkImage("image", b.Image)
	for _, related := range b.RelatedImages {
		checkImage("related image", related.Image)
	}
}

func (v *validator) checkDeprecations() {
	var at Problem
	if len(v.Deprecations) > 1 {
		v.report(at, "has %d olm.deprecations blobs; put all their entries in one", len(v.Deprecations))
	}
	for _, d := range v.Deprecations {
		seen := map[Reference]bool{}
		for i, e := range d.Entries {
			what := fmt.Sprintf("deprecation %d (%s)", i+1, strings.TrimSpace(e.Reference.Schema+" "+e.Reference.Name))
			if fault := v.referenceFault(e.Reference); fault != "" {
				v.report(at, "%s %s", what, fault)
			}
			if seen[e.Reference] {
				v.report(at, "%s is a duplicate; keep one", what)
			}
			seen[e.Reference] = true
			if e.Message == "" {
				v.report(at, "%s has no message; say what to use instead", what)
			}
		}
	}
}

func (v *validator) referenceFault(ref Reference) string {
	switch ref.Schema {
	case schemaPackage:
		if ref.Name != "" {
			return "must have no name, since it refers to the whole package"
		}
	case schemaChannel:
		if !v.channels[ref.Name] {
			return "refers to a channel that does not exist"
		}
	case schemaBundle:
		if !v.bundles[ref.Name] {
			return "refers to a bundle that does not exist"
		}
	default:
		return "needs a reference.schema of olm.package, olm.channel or olm.bundle"
	}
	return ""
}
