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
	"github.com/kreg-dev/kreg/operator/internal/property"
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

func sortByVersion(members []described) {
	slices.SortStableFunc(members, func(a, b described) int { return a.version.compare(b.version) })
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
	blob := Bundle{
		Name:          source.Bundle.CSV.Name,
		Package:       source.Bundle.Package,
		Image:         source.Image,
		Properties:    properties,
		RelatedImages: relatedImages(source),
	}
	version, err := blob.version()
	if err != nil {
		return described{}, err
	}
	return described{Source: source, blob: blob, version: version}, nil
}

// decorate gives a package the description and icon of one of its bundles.
func (d described) decorate(pkg *Package) {
	spec := d.Bundle.CSV.Spec
	pkg.Description = spec.Description
	pkg.Icon = nil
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
	data, err := canonical(value)
	if err != nil {
		s.err = errors.Join(s.err, fmt.Errorf("property %s: %w", kind, err))
		return
	}
	s.list = append(s.list, Property{Type: kind, Value: data})
}

func propertiesOf(b *bundle.Bundle) ([]Property, error) {
	var set propertySet
	set.add(property.TypePackage, packageValue{
		PackageName: b.Package,
		Version:     b.CSV.Spec.Version.String(),
		Release:     b.CSV.Spec.Release.String(),
	})
	set.addAPIs(b)
	if err := set.addDeclared(b); err != nil {
		return nil, err
	}
	if err := set.addDependencies(b.Dependencies); err != nil {
		return nil, err
	}
	set.sortAndCompact()
	set.add(property.TypeCSVMetadata, csvMetadata(b.CSV))
	if set.err != nil {
		return nil, set.err
	}
	return set.list, nil
}

func (s *propertySet) sortAndCompact() {
	order := func(a, b Property) int { return cmp.Or(cmp.Compare(a.Type, b.Type), slices.Compare(a.Value, b.Value)) }
	slices.SortFunc(s.list, order)
	s.list = slices.CompactFunc(s.list, func(a, b Property) bool { return order(a, b) == 0 })
}

func (s *propertySet) addAPIs(b *bundle.Bundle) {
	for _, crd := range b.CRDs {
		for _, v := range crd.Spec.Versions {
			s.add(property.TypeGVK, property.GVK{Group: crd.Spec.Group, Kind: crd.Spec.Names.Kind, Version: v.Name})
		}
	}
	spec := b.CSV.Spec
	for _, api := range spec.APIServiceDefinitions.Owned {
		s.add(property.TypeGVK, property.GVK{Group: api.Group, Kind: api.Kind, Version: api.Version})
	}
	for _, api := range spec.APIServiceDefinitions.Required {
		s.add(property.TypeGVKRequired, property.GVK{Group: api.Group, Kind: api.Kind, Version: api.Version})
	}
	for _, crd := range spec.CustomResourceDefinitions.Required {
		_, group, ok := strings.Cut(crd.Name, ".")
		if !ok {
			s.err = errors.Join(s.err, fmt.Errorf("the required CRD %q has no group; name it PLURAL.GROUP", crd.Name))
		}
		s.add(property.TypeGVKRequired, property.GVK{Group: group, Kind: crd.Kind, Version: crd.Version})
	}
}

// addDeclared adds what the bundle's author wrote: the CSV's olm.properties
// annotation and properties.yaml.
func (s *propertySet) addDeclared(b *bundle.Bundle) error {
	var declared []Property
	if annotation := b.CSV.Annotations["olm.properties"]; annotation != "" {
		if err := json.Unmarshal([]byte(annotation), &declared); err != nil {
			cause := property.PlainJSONError(err)
			return fmt.Errorf("the CSV's olm.properties annotation is not a JSON list of {type, value}: %w", cause)
		}
	}
	for _, p := range b.Properties {
		declared = append(declared, Property(p))
	}
	for _, p := range declared {
		// A bundle has one of each of these, derived from its CSV.
		if p.Type != property.TypePackage && p.Type != property.TypeCSVMetadata {
			s.add(p.Type, p.Value)
		}
	}
	return nil
}

// addDependencies adds the entries of dependencies.yaml, under their types in a catalog.
func (s *propertySet) addDependencies(dependencies []bundle.Property) error {
	for _, dependency := range dependencies {
		switch dependency.Type {
		case property.TypePackage:
			var required packageValue
			if err := json.Unmarshal(dependency.Value, &required); err != nil {
				return fmt.Errorf("dependency %s: %w", dependency.Type, property.PlainJSONError(err))
			}
			value := property.PackageRequired{PackageName: required.PackageName, VersionRange: required.Version}
			s.add(property.TypePackageRequired, value)
		case property.TypeGVK:
			s.add(property.TypeGVKRequired, dependency.Value)
		default:
			s.add(dependency.Type, dependency.Value)
		}
	}
	return nil
}

func csvMetadata(csv *v1alpha1.ClusterServiceVersion) property.CSVMetadata {
	spec := csv.Spec
	return property.CSVMetadata{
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
