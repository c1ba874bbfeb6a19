// Package catalog reads, builds, checks and draws the file-based catalogs of
// the Operator Lifecycle Manager (OLM), without opm.
//
// A [Catalog] comes from a directory ([Load]), a single file or one of opm's
// templates ([Read]), an image ([FromImage]) or bundles ([Catalog.Add]).
// Nothing here touches the network: the caller pulls and pushes.
package catalog

import "encoding/json"

const (
	schemaPackage      = "olm.package"
	schemaChannel      = "olm.channel"
	schemaBundle       = "olm.bundle"
	schemaDeprecations = "olm.deprecations"
)

// Catalog is the content of a file-based catalog, by schema. The zero value is
// an empty catalog. It may hold anything that parses; see [Catalog.Validate].
type Catalog struct {
	Packages     []Package
	Channels     []Channel
	Bundles      []Bundle
	Deprecations []Deprecations
	// Others are the blobs of every other schema, as JSON objects.
	Others []json.RawMessage
}

// Package is an olm.package blob.
type Package struct {
	Name           string     `json:"name"`
	DefaultChannel string     `json:"defaultChannel"`
	Icon           *Icon      `json:"icon,omitempty"`
	Description    string     `json:"description,omitempty"`
	Properties     []Property `json:"properties,omitempty"`
}

// Icon is the picture that a console shows for a package.
type Icon struct {
	Data      []byte `json:"base64data"`
	MediaType string `json:"mediatype"`
}

// Channel is an olm.channel blob: one upgrade graph of a package.
type Channel struct {
	Name       string     `json:"name"`
	Package    string     `json:"package"`
	Entries    []Entry    `json:"entries"`
	Properties []Property `json:"properties,omitempty"`
}

// Entry places a bundle in a channel, with the bundles that upgrade to it.
type Entry struct {
	Name      string   `json:"name"`
	Replaces  string   `json:"replaces,omitempty"`
	Skips     []string `json:"skips,omitempty"`
	SkipRange string   `json:"skipRange,omitempty"`
}

// Bundle is an olm.bundle blob: what OLM knows of a bundle before it pulls it.
type Bundle struct {
	Name          string         `json:"name"`
	Package       string         `json:"package"`
	Image         string         `json:"image"`
	Properties    []Property     `json:"properties,omitempty"`
	RelatedImages []RelatedImage `json:"relatedImages,omitempty"`
}

// Property is a typed fact. The shape of Value depends on Type.
type Property struct {
	Type  string          `json:"type"`
	Value json.RawMessage `json:"value"`
}

// RelatedImage is an image that a mirror of the bundle must also hold.
type RelatedImage struct {
	Name  string `json:"name"`
	Image string `json:"image"`
}

// Deprecations is an olm.deprecations blob. A package has at most one.
type Deprecations struct {
	Package string        `json:"package"`
	Entries []Deprecation `json:"entries"`
}

// Deprecation is a message that OLM shows to the users of what it refers to.
type Deprecation struct {
	Reference Reference `json:"reference"`
	Message   string    `json:"message"`
}

// Reference names part of a package. Schema is "olm.channel" or "olm.bundle"
// with a Name, or "olm.package" without one.
type Reference struct {
	Schema string `json:"schema"`
	Name   string `json:"name,omitempty"`
}

// Merge appends the blobs of other to c. Clashes are left for
// [Catalog.Validate] to report.
func (c *Catalog) Merge(other *Catalog) {
	c.Packages = append(c.Packages, other.Packages...)
	c.Channels = append(c.Channels, other.Channels...)
	c.Bundles = append(c.Bundles, other.Bundles...)
	c.Deprecations = append(c.Deprecations, other.Deprecations...)
	c.Others = append(c.Others, other.Others...)
}
