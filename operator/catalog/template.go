package catalog

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/kreg-dev/kreg/operator/internal/property"
)

const (
	schemaBasic  = "olm.template.basic"
	schemaSemver = "olm.semver"
)

// Resolver returns one [Source] for each of the bundle images that a template
// names, in the same order. It is called once, so it may pull them in parallel.
type Resolver func(images []string) ([]Source, error)

// Read reads one file: a stream of catalog blobs, or opm's basic or semver
// template. An olm.bundle that gives only an image is expanded through
// resolve, which may be nil if there is none. The name appears in errors.
func Read(r io.Reader, name string, resolve Resolver) (*Catalog, error) {
	blobs, err := readBlobs(r, name)
	if err != nil {
		return nil, err
	}
	all := &Catalog{}
	var plain []blob
	for _, b := range blobs {
		switch {
		case b.Schema == schemaSemver:
			c, err := renderSemver(b, resolve)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", b.place, err)
			}
			all.Merge(c)
		case b.Schema == schemaBasic:
			entries, err := basicEntries(b)
			if err != nil {
				return nil, err
			}
			plain = append(plain, entries...)
		case strings.HasPrefix(b.Schema, "olm.template."):
			return nil, fmt.Errorf("%s: the template schema %q is not supported; use %s or %s",
				b.place, b.Schema, schemaBasic, schemaSemver)
		default:
			plain = append(plain, b)
		}
	}
	if err := all.decode(plain); err != nil {
		return nil, err
	}
	if err := all.expand(resolve); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return all, nil
}

func renderSemver(b blob, resolve Resolver) (*Catalog, error) {
	template, err := parseSemverTemplate(b.data)
	if err != nil {
		return nil, err
	}
	resolved, err := resolve.describe(template.images())
	if err != nil {
		return nil, err
	}
	return template.render(resolved)
}

func basicEntries(b blob) ([]blob, error) {
	var template struct {
		Entries []json.RawMessage `json:"entries"`
	}
	if err := json.Unmarshal(b.data, &template); err != nil {
		return nil, fmt.Errorf("%s: %w", b.place, property.PlainJSONError(err))
	}
	if len(template.Entries) == 0 {
		return nil, fmt.Errorf("%s: the template is empty; list its package, channels and bundles under entries", b.place)
	}
	entries := make([]blob, len(template.Entries))
	for i, data := range template.Entries {
		entry, err := newBlob(data, fmt.Sprintf("%s: entries[%d]", b.place, i))
		if err != nil {
			return nil, err
		}
		entries[i] = entry
	}
	return entries, nil
}

// expand replaces each bundle that gives only an image with its full blob.
func (c *Catalog) expand(resolve Resolver) error {
	isStub := func(b Bundle) bool { return b.Package == "" && len(b.Properties)+len(b.RelatedImages) == 0 }
	var images []string
	for _, b := range c.Bundles {
		if isStub(b) {
			images = append(images, b.Image)
		}
	}
	if len(images) == 0 {
		return nil
	}
	resolved, err := resolve.describe(images)
	if err != nil {
		return err
	}
	for i, b := range c.Bundles {
		if isStub(b) {
			c.Bundles[i] = resolved[b.Image].blob
		}
	}
	return nil
}

// describe resolves each distinct image once.
func (resolve Resolver) describe(images []string) (map[string]described, error) {
	images = slices.Compact(slices.Sorted(slices.Values(images)))
	if images[0] == "" {
		return nil, errors.New("a bundle has no image; give it one")
	}
	if resolve == nil {
		return nil, fmt.Errorf("the template needs the bundle %s, and there is no Resolver to read it", images[0])
	}
	sources, err := resolve(images)
	if err != nil {
		return nil, err
	}
	if len(sources) != len(images) {
		return nil, fmt.Errorf("the Resolver returned %d bundles for %d images", len(sources), len(images))
	}
	resolved := make(map[string]described, len(images))
	for i, source := range sources {
		member, err := describe(source)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", images[i], err)
		}
		resolved[images[i]] = member
	}
	return resolved, nil
}
