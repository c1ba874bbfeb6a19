package bundle

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/blang/semver/v4"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kreg-dev/kreg/operator/internal/property"
)

// checkMetadata checks the files of metadata/.
func (b *Bundle) checkMetadata(problems *Problems, thorough bool) {
	annotations := problems.at(b.saved.annotations, annotationsFile).field("annotations")
	before := len(*problems)
	annotations.key(packageAnnotation).checkName(b.Package, content.IsLabelValue)
	isLabel := len(*problems) == before
	if isLabel && thorough {
		// A catalog asks more of the name than a conversion does.
		annotations.key(packageAnnotation).checkValue(b.Package, validation.IsDNS1123Label)
	}
	if thorough {
		b.checkStandardAnnotations(annotations)
	}

	dependencies := problems.at(b.saved.dependencies, dependenciesFile).field("dependencies")
	for i, dependency := range b.Dependencies {
		checkDependency(dependencies.index(i), dependency)
	}
	properties := problems.at(b.saved.properties, propertiesFile).field("properties")
	for i, p := range b.Properties {
		if p.Type == "" || !json.Valid(p.Value) {
			properties.index(i).refusef("needs a type and a value")
			continue
		}
		checkProperty(properties.index(i).field("value"), p)
	}
}

// checkStandardAnnotations only warns, since kreg fills in what is missing.
func (b *Bundle) checkStandardAnnotations(at place) {
	file, _ := b.saved.annotations.Value.(map[string]any)
	written, wasRead := file["annotations"].(map[string]any)
	if !wasRead {
		return
	}
	for _, key := range []string{mediaTypeAnnotation, manifestsAnnotation, metadataAnnotation, channelsAnnotation} {
		if value := written[key]; value == nil || value == "" {
			at.key(key).warnf("is missing; `opm alpha bundle validate` wants it")
		}
	}
}

func checkProperty(at place, p Property) {
	if err := property.CheckShape(p.Type, p.Value); err != nil {
		at.errorf("no catalog takes this %s property: %v", p.Type, err)
		return
	}
	if p.Type == property.TypeConstraint {
		checkConstraint(at, p.Value)
	}
}

func checkDependency(at place, dependency Property) {
	var value requirement
	if err := json.Unmarshal(dependency.Value, &value); err != nil {
		at.field("value").errorf("want a mapping of strings")
		return
	}
	switch dependency.Type {
	case property.TypePackage:
		if _, err := semver.ParseRange(value.Version); err != nil || value.PackageName == "" {
			at.field("value").errorf(`needs a packageName and a version range such as ">=1.2.0"`)
		}
	case property.TypeGVK:
		if value.Group == "" || value.Version == "" || value.Kind == "" {
			at.field("value").errorf("needs a group, a version and a kind")
		}
	case property.TypeLabel:
		if value.Label == "" {
			at.field("value").errorf("needs a label")
		}
	case property.TypeConstraint:
		checkConstraint(at.field("value"), dependency.Value)
	default:
		at.field("type").errorf("%q is not one of olm.package, olm.gvk, olm.label and olm.constraint", dependency.Type)
	}
}

// constraint is the value of an olm.constraint.
type constraint struct {
	CEL           *struct{ Rule string }
	Package       *property.PackageRequired
	GVK           *property.GVK
	All, Any, Not *struct{ Constraints []constraint }
}

func checkConstraint(at place, value json.RawMessage) {
	var c constraint
	if err := json.Unmarshal(value, &c); err != nil {
		at.errorf("%v", property.PlainJSONError(err))
		return
	}
	if !c.isComplete() {
		at.errorf("a constraint needs cel with a rule, package with a packageName and a versionRange, " +
			"gvk with a group, a version and a kind, or all, any or not with constraints")
	}
}

func (c constraint) isComplete() bool {
	switch {
	case c.CEL != nil:
		return c.CEL.Rule != ""
	case c.Package != nil:
		_, err := semver.ParseRange(c.Package.VersionRange)
		return err == nil && c.Package.PackageName != ""
	case c.GVK != nil:
		return c.GVK.Group != "" && c.GVK.Version != "" && c.GVK.Kind != ""
	}
	compound := cmp.Or(c.All, c.Any, c.Not)
	isIncomplete := func(inner constraint) bool { return !inner.isComplete() }
	return compound != nil && !slices.ContainsFunc(compound.Constraints, isIncomplete)
}
