package bundle

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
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
}

func (b *Bundle) csvProperties() (properties []Property, err error) {
	if text := b.CSV.Annotations[propertiesAnnotation]; text != "" {
		err = json.Unmarshal([]byte(text), &properties)
	}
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
	var needs []string
	required := slices.Clone(c.bundle.Dependencies)
	for _, p := range c.bundle.allProperties() {
		if strings.HasSuffix(p.Type, ".required") || p.Type == "olm.constraint" {
			required = append(required, p)
		}
	}
	for _, p := range required {
		needs = append(needs, describeRequirement(p))
	}
	for _, crd := range c.bundle.CSV.Spec.CustomResourceDefinitions.Required {
		if _, group, _ := strings.Cut(crd.Name, "."); c.bundle.crd(crd.Name) == nil {
			needs = append(needs, describeAPI(group, crd.Version, crd.Kind))
		}
	}
	for _, api := range c.bundle.CSV.Spec.APIServiceDefinitions.Required {
		needs = append(needs, describeAPI(api.Group, api.Version, api.Kind))
	}
	slices.Sort(needs)
	for _, need := range slices.Compact(needs) {
		c.warnf("%s depends on %s, which is not in the output; install it first", c.bundle.Package, need)
	}
}

func describeRequirement(p Property) string {
	var value requirement
	switch err := json.Unmarshal(p.Value, &value); {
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
