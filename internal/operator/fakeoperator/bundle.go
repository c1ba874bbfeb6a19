package fakeoperator

import (
	"encoding/json"
	"fmt"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/kreg-dev/kreg/operator/bundle"
	"github.com/kreg-dev/kreg/operator/catalog"
)

// Bundles returns a bundle for each version, oldest first. Each runs the image
// repository:vVERSION. That is a tag, so that a bundle on disk stays true when
// a newer kreg makes the images again.
func (o *Operator) Bundles(repository string) ([]*bundle.Bundle, error) {
	var dependencies []bundle.Property
	for _, d := range o.dependencies {
		value, err := json.Marshal(d)
		if err != nil {
			return nil, err
		}
		dependencies = append(dependencies, bundle.Property{Type: "olm.package", Value: value})
	}
	var bundles []*bundle.Bundle
	for _, r := range o.releases {
		csv, err := o.csv(r, repository+":"+r.tag())
		if err != nil {
			return nil, err
		}
		bundles = append(bundles, &bundle.Bundle{
			Package:        o.name,
			Channels:       o.channelsOf(r),
			DefaultChannel: o.channels[0].name,
			CSV:            csv,
			CRDs:           []*apiextensionsv1.CustomResourceDefinition{o.crd(r)},
			Dependencies:   dependencies,
		})
	}
	return bundles, nil
}

func (r release) tag() string { return "v" + r.version.String() }

// deprecations returns the part of the catalog that bundles cannot state.
func (o *Operator) deprecations() *catalog.Catalog {
	if len(o.deprecated) == 0 {
		return nil
	}
	blob := catalog.Deprecations{Package: o.name}
	for _, name := range o.deprecated {
		blob.Entries = append(blob.Entries, o.deprecation(name))
	}
	return &catalog.Catalog{Deprecations: []catalog.Deprecations{blob}}
}

// deprecation deprecates a version, the package or a channel, whichever name is.
func (o *Operator) deprecation(name string) catalog.Deprecation {
	entry := func(what string, reference catalog.Reference) catalog.Deprecation {
		return catalog.Deprecation{Reference: reference, Message: fmt.Sprintf("%s %s is deprecated.", what, name)}
	}
	switch {
	case o.index(name) >= 0:
		return entry("Version", catalog.Reference{Schema: "olm.bundle", Name: o.csvName(name)})
	case name == o.name:
		return entry("The package", catalog.Reference{Schema: "olm.package"})
	default:
		return entry("The channel", catalog.Reference{Schema: "olm.channel", Name: name})
	}
}
