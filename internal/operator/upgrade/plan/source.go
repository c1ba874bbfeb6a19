package plan

import (
	"slices"
	"strings"
)

// Source says how something is deployed. It has one of the five methods.
type Source struct {
	// Version is exact, or a selector.
	Version string `yaml:"version"`
	// VersionsFrom is a git repository whose tags a selector chooses among.
	VersionsFrom string `yaml:"versionsFrom"`

	Helm      *Helm    `yaml:"helm"`
	Manifests []string `yaml:"manifests"`
	Kustomize string   `yaml:"kustomize"`
	Bundle    *Bundle  `yaml:"bundle"`
	OLM       *OLM     `yaml:"olm"`

	Image *Image `yaml:"image"`
}

// Helm is a chart for the user's helm.
type Helm struct {
	Chart  string            `yaml:"chart"`
	Repo   string            `yaml:"repo"`
	Values []string          `yaml:"values"`
	Set    map[string]string `yaml:"set"`
}

// ShorthandKey lets a chart be written alone.
func (Helm) ShorthandKey() string { return "chart" }

// Bundle is a registry+v1 bundle, to be converted to plain manifests.
type Bundle struct {
	Source           string   `yaml:"source"`
	Certs            string   `yaml:"certs"`
	TargetNamespaces []string `yaml:"targetNamespaces"`
	OmitCustomKinds  bool     `yaml:"omitCustomKinds"`
}

// ShorthandKey lets a source be written alone.
func (Bundle) ShorthandKey() string { return "source" }

// OLM is a subscription to a package of a catalog image.
type OLM struct {
	Catalog          string   `yaml:"catalog"`
	Package          string   `yaml:"package"`
	Channel          string   `yaml:"channel"`
	TargetNamespaces []string `yaml:"targetNamespaces"`
}

// ShorthandKey lets a catalog of one package be written alone.
func (OLM) ShorthandKey() string { return "catalog" }

// Image overrides the operator's image.
type Image struct {
	Name string `yaml:"name"`
	// Replaces is the repository to replace in manifests.
	Replaces string `yaml:"replaces"`
	// Key is the chart's value for a whole name. The others take its parts.
	Key           string `yaml:"key"`
	RegistryKey   string `yaml:"registryKey"`
	RepositoryKey string `yaml:"repositoryKey"`
	TagKey        string `yaml:"tagKey"`
}

// ShorthandKey lets a name be written alone.
func (Image) ShorthandKey() string { return "name" }

// Method names the way that s is deployed, and Location is where it comes from.
func (s Source) Method() (method, location string) {
	switch {
	case s.Helm != nil:
		return "helm", s.Helm.Chart
	case s.Bundle != nil:
		return "bundle", s.Bundle.Source
	case s.OLM != nil:
		return "olm", s.OLM.Catalog
	case s.Kustomize != "":
		return "kustomize", s.Kustomize
	case len(s.Manifests) > 0:
		i := slices.IndexFunc(s.Manifests, func(path string) bool { return strings.Contains(path, Placeholder) })
		return "manifests", s.Manifests[max(i, 0)]
	default:
		return "", ""
	}
}
