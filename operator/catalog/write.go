package catalog

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"

	"sigs.k8s.io/yaml"
)

// WriteJSON writes the catalog as a stream of JSON objects, sorted by package,
// schema and name.
func (c *Catalog) WriteJSON(w io.Writer) error {
	return c.eachBlob(func(blob []byte) error {
		var out bytes.Buffer
		if err := json.Indent(&out, blob, "", "    "); err != nil {
			return err
		}
		out.WriteByte('\n')
		_, err := out.WriteTo(w)
		return err
	})
}

// WriteYAML writes the catalog as YAML documents, in the order of [Catalog.WriteJSON].
func (c *Catalog) WriteYAML(w io.Writer) error {
	return c.eachBlob(func(blob []byte) error {
		document, err := yaml.JSONToYAML(blob)
		if err != nil {
			return err
		}
		_, err = fmt.Fprintf(w, "---\n%s", document)
		return err
	})
}

func (c *Catalog) eachBlob(visit func([]byte) error) error {
	for _, p := range c.split() {
		for _, blob := range p.blobs() {
			data, err := marshal(blob)
			if err != nil {
				return fmt.Errorf("package %q: %w", p.name, err)
			}
			if err := visit(data); err != nil {
				return err
			}
		}
	}
	return nil
}

// blobs returns the values to encode, each with its schema.
func (p *part) blobs() []any {
	type schema struct {
		Schema string `json:"schema"`
	}
	var blobs []any
	for _, pkg := range p.Packages {
		blobs = append(blobs, struct {
			schema
			Package
		}{schema{schemaPackage}, pkg})
	}
	for _, ch := range p.Channels {
		blobs = append(blobs, struct {
			schema
			Channel
		}{schema{schemaChannel}, ch})
	}
	for _, b := range p.Bundles {
		blobs = append(blobs, struct {
			schema
			Bundle
		}{schema{schemaBundle}, b})
	}
	for _, other := range p.Others {
		blobs = append(blobs, other)
	}
	for _, d := range p.Deprecations {
		blobs = append(blobs, struct {
			schema
			Deprecations
		}{schema{schemaDeprecations}, d})
	}
	return blobs
}

// marshal is json.Marshal that leaves the < and > of version ranges readable.
func marshal(value any) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return nil, err
	}
	return bytes.TrimSpace(out.Bytes()), nil
}

// canonical encodes JSON with sorted keys and no spaces, so that the same
// content gives the same digest whether it was written as YAML or as JSON.
func canonical(value any) ([]byte, error) {
	data, err := marshal(value)
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var decoded any
	if err := decoder.Decode(&decoded); err != nil {
		return nil, err
	}
	return marshal(decoded)
}
