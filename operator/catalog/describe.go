package catalog

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"

	"github.com/kreg-dev/kreg/operator/bundle"
)

// Source is a bundle and the name under which a cluster can pull it.
type Source struct {
	Bundle *bundle.Bundle
	// Image should have a digest: OLM unpacks each name only once, so it
	// misses a bundle that is pushed again under the same tag.
	Image string
}

// described is a Source with its olm.bundle blob.
type described struct {
	Source
	blob    Bundle
	version version
}

// describe derives what "opm render" would, in the olm.csv.metadata form.
func describe(source Source) (described, error) {
	if source.Bundle == nil || source.Bundle.CSV == nil {
		return described{}, errors.New("the bundle has no ClusterServiceVersion")
	}
	properties, err := propertiesOf(source.Bundle)
	if err != nil {
		return described{}, err
	}
	d := described{Source: source, blob: Bundle{
		Name:          source.Bundle.CSV.Name,
		Package:       source.Bundle.Package,
		Image:         source.Image,
		Properties:    properties,
		RelatedImages: relatedImages(source),
	}}
	d.version, err = d.blob.version()
	return d, err
}

// decorate gives a package the description and icon of one of its bundles.
func (d described) decorate(pkg *Package) {
	spec := d.Bundle.CSV.Spec
	pkg.Description, pkg.Icon = spec.Description, nil
	if len(spec.Icon) == 0 {
		return
	}
	// Scaffolded CSVs have an empty icon, and some have one that is not base64.
	if data, err := base64.StdEncoding.DecodeString(spec.Icon[0].Data); err == nil && len(data) > 0 {
		pkg.Icon = &Icon{Data: data, MediaType: spec.Icon[0].MediaType}
	}
}

// propertySet collects properties in their canonical encoding.
type propertySet struct {
	list []Property
	err  error
}

func (s *propertySet) add(kind string, value any) {
	data, err := marshal(value)
	if err == nil {
		data, err = canonical(data)
	}
	if err != nil {
		s.err = errors.Join(s.err, fmt.Errorf("property %s: %w", kind, err))
	}
	s.list = append(s.list, Property{Type: kind, Value: data})
}

func propertiesOf(b *bundle.Bundle) ([]Property, error) {
	var set propertySet
	spec := b.CSV.Spec
	set.add(typePackage, packageValue{PackageName: b.Package, Version: spec.Version.String(), Release: spec.Release.String()})
	set.addAPIs(b)
	if err := set.addDeclared(b); err != nil {
		return nil, err
	}
	order := func(a, b Property) int { return cmp.Or(cmp.Compare(a.Type, b.Type), slices.Compare(a.Value, b.Value)) }
	slices.SortFunc(set.list, order)
	set.list = slices.CompactFunc(set.list, func(a, b Property) bool { return order(a, b) == 0 })
	set.add(typeCSVMetadata, csvMetadata(b.CSV))
	return set.list, set.err
}

func (s *propertySet) addAPIs(b *bundle.Bundle) {
	for _, crd := range b.CRDs {
		for _, v := range crd.Spec.Versions {
			s.add(typeGVK, gvkValue{crd.Spec.Group, crd.Spec.Names.Kind, v.Name})
		}
	}
	spec := b.CSV.Spec
	for _, api := range spec.APIServiceDefinitions.Owned {
		s.add(typeGVK, gvkValue{api.Group, api.Kind, api.Version})
	}
	for _, api := range spec.APIServiceDefinitions.Required {
		s.add(typeGVKRequired, gvkValue{api.Group, api.Kind, api.Version})
	}
	for _, crd := range spec.CustomResourceDefinitions.Required {
		_, group, ok := strings.Cut(crd.Name, ".")
		if !ok {
			s.err = errors.Join(s.err, fmt.Errorf("the required CRD %q has no group; name it PLURAL.GROUP", crd.Name))
		}
		s.add(typeGVKRequired, gvkValue{group, crd.Kind, crd.Version})
	}
}

// addDeclared adds what the bundle's author wrote: the CSV's olm.properties
// annotation, properties.yaml and dependencies.yaml.
func (s *propertySet) addDeclared(b *bundle.Bundle) error {
	var declared []Property
	if annotation := b.CSV.Annotations["olm.properties"]; annotation != "" {
		if err := json.Unmarshal([]byte(annotation), &declared); err != nil {
			return fmt.Errorf("the CSV's olm.properties annotation is not a JSON list of {type, value}: %w", plainJSONError(err))
		}
	}
	for _, p := range b.Properties {
		declared = append(declared, Property(p))
	}
	for _, p := range declared {
		if p.Type != typePackage && p.Type != typeCSVMetadata { // A bundle has one of each, derived from its CSV.
			s.add(p.Type, p.Value)
		}
	}
	for _, dependency := range b.Dependencies {
		switch dependency.Type {
		case typePackage:
			var required packageValue
			if err := json.Unmarshal(dependency.Value, &required); err != nil {
				return fmt.Errorf("dependency %s: %w", dependency.Type, plainJSONError(err))
			}
			s.add(typePackageRequired, packageRequiredValue{required.PackageName, required.Version})
		case typeGVK:
			s.add(typeGVKRequired, dependency.Value)
		default:
			s.add(dependency.Type, dependency.Value)
		}
	}
	return nil
}

func csvMetadata(csv *v1alpha1.ClusterServiceVersion) csvMetadataValue {
	spec := csv.Spec
	return csvMetadataValue{
		Annotations:           csv.Annotations,
		APIServiceDefinitions: spec.APIServiceDefinitions,
		CRDDescriptions:       spec.CustomResourceDefinitions,
		Description:           spec.Description,
		DisplayName:           spec.DisplayName,
		InstallModes:          spec.InstallModes,
		Keywords:              spec.Keywords,
		Labels:                csv.Labels,
		Links:                 spec.Links,
		Maintainers:           spec.Maintainers,
		Maturity:              spec.Maturity,
		MinKubeVersion:        spec.MinKubeVersion,
		NativeAPIs:            spec.NativeAPIs,
		Provider:              spec.Provider,
	}
}

func relatedImages(source Source) []RelatedImage {
	var related []RelatedImage
	spec := source.Bundle.CSV.Spec
	for _, r := range spec.RelatedImages {
		related = append(related, RelatedImage(r))
	}
	add := func(image string) {
		if image != "" && !slices.ContainsFunc(related, func(r RelatedImage) bool { return r.Image == image }) {
			related = append(related, RelatedImage{Image: image})
		}
	}
	add(source.Image)
	for _, deployment := range spec.InstallStrategy.StrategySpec.DeploymentSpecs {
		pod := deployment.Spec.Template.Spec
		for _, container := range slices.Concat(pod.Containers, pod.InitContainers) {
			add(container.Image)
		}
	}
	slices.SortStableFunc(related, func(a, b RelatedImage) int { return cmp.Compare(a.Image, b.Image) })
	return related
}
