package bundle

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/kreg-dev/kreg/operator/internal/property"
)

// propertiesAnnotation holds a JSON list of properties on a CSV.
const propertiesAnnotation = "olm.properties"

// requirement is the value of a dependency, or of a property that is one.
type requirement struct {
	PackageName  string `json:"packageName"`
	VersionRange string `json:"versionRange"`
	Group        string `json:"group"`
	Version      string `json:"version"`
	Kind         string `json:"kind"`
	Label        string `json:"label"`
}

func (b *Bundle) csvProperties() ([]Property, error) {
	text := b.CSV.Annotations[propertiesAnnotation]
	if text == "" {
		return nil, nil
	}
	var properties []Property
	err := json.Unmarshal([]byte(text), &properties)
	return properties, err
}

// allProperties returns the properties in the CSV, then those in metadata/.
func (b *Bundle) allProperties() []Property {
	// Validation reports an annotation that cannot be read.
	inCSV, _ := b.csvProperties()
	return slices.Concat(inCSV, b.Properties)
}

// warnOfRequirements names what OLM would have installed first, or waited for.
func (c *converter) warnOfRequirements() {
	for _, need := range c.bundle.describeRequirements() {
		c.warnf("%s depends on %s, which is not in the output; install it first", c.bundle.Package, need)
	}
}

// describeRequirements returns a phrase for each thing that the bundle needs, in order.
func (b *Bundle) describeRequirements() []string {
	var needs []string
	for _, dependency := range b.Dependencies {
		needs = append(needs, describeRequirement(dependency))
	}
	for _, p := range b.allProperties() {
		if strings.HasSuffix(p.Type, ".required") || p.Type == property.TypeConstraint {
			needs = append(needs, describeRequirement(p))
		}
	}
	for _, crd := range b.CSV.Spec.CustomResourceDefinitions.Required {
		if b.crd(crd.Name) == nil {
			_, group, _ := strings.Cut(crd.Name, ".")
			needs = append(needs, describeAPI(group, crd.Version, crd.Kind))
		}
	}
	for _, api := range b.CSV.Spec.APIServiceDefinitions.Required {
		needs = append(needs, describeAPI(api.Group, api.Version, api.Kind))
	}
	slices.Sort(needs)
	return slices.Compact(needs)
}

func describeRequirement(p Property) string {
	var value requirement
	err := json.Unmarshal(p.Value, &value)
	switch {
	case err == nil && value.PackageName != "":
		return fmt.Sprintf("the package %s %s", value.PackageName, cmp.Or(value.VersionRange, value.Version))
	case err == nil && value.Kind != "":
		return describeAPI(value.Group, value.Version, value.Kind)
	}
	return fmt.Sprintf("%s %s", p.Type, p.Value)
}

func describeAPI(group, version, kind string) string {
	return fmt.Sprintf("the API %s (%s/%s)", kind, group, version)
}
