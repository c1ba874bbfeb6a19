package catalogbuild

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/kreg-dev/kreg/internal/image"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/operator/source"
	"github.com/kreg-dev/kreg/operator/bundle"
	"github.com/kreg-dev/kreg/operator/catalog"
)

func (d *Draft) openBundle(ctx context.Context, s *source.Source) (catalog.Source, error) {
	b, err := s.Bundle()
	if err != nil {
		return catalog.Source{}, err
	}
	if s.Ref.Digest == "" {
		d.check(s.Name, b)
		return d.build(ctx, b)
	}
	img, err := d.place(s, b.Package, versionOf(b))
	return catalog.Source{Bundle: b, Image: img}, err
}

// build makes the image of a bundle that is in no registry.
func (d *Draft) build(ctx context.Context, b *bundle.Bundle) (catalog.Source, error) {
	img, err := b.Image()
	if err != nil {
		return catalog.Source{}, err
	}
	m, err := image.FromImage(ctx, img)
	if err != nil {
		return catalog.Source{}, err
	}
	name, err := d.beside(m, b.Package, versionOf(b))
	return catalog.Source{Bundle: b, Image: name}, err
}

// place returns the name, by digest, that the catalog gives a bundle image. The
// image keeps its own name if whoever can pull the catalog can pull that too.
func (d *Draft) place(s *source.Source, pkg, version string) (string, error) {
	host, _, _ := s.Ref.Upstream()
	catalogHost, _, _ := d.ref.Upstream()
	bothInKreg := host == "" && catalogHost == ""
	if !isLocal(s.Ref) || bothInKreg {
		return d.byDigest(s.Ref), nil
	}
	return d.beside(s.Manifest, pkg, version)
}

// isLocal reports whether a name means something on this machine only.
func isLocal(ref imageref.Ref) bool {
	host, _, isUpstream := ref.Upstream()
	return !isUpstream || imageref.IsLoopback(host)
}

// beside plans to store m as PACKAGE-bundle:vVERSION in the catalog's directory.
func (d *Draft) beside(m *image.Manifest, pkg, version string) (string, error) {
	if pkg == "" {
		return "", errors.New("the bundle names no package; " +
			"set operators.operatorframework.io.bundle.package.v1 in metadata/annotations.yaml")
	}
	home := d.builder.Client.Home()
	dir, _ := path.Split(home.Format(imageref.Ref{Repository: d.ref.Repository}))
	ref, err := home.Parse(dir + pkg + "-bundle:v" + strings.ReplaceAll(version, "+", "_"))
	if err != nil {
		return "", fmt.Errorf("the package %q cannot be part of an image's name; "+
			"use lower-case letters, digits and dashes", pkg)
	}
	ref.Digest = m.Digest.String()
	d.mu.Lock()
	defer d.mu.Unlock()
	d.unstored[ref] = m
	return d.byDigest(ref), nil
}

func (d *Draft) byDigest(ref imageref.Ref) string {
	ref.Tag = ""
	return d.builder.Client.Home().Format(ref)
}

func versionOf(b *bundle.Bundle) string {
	return strings.TrimSuffix(b.CSV.Spec.Version.String()+"-"+b.CSV.Spec.Release.String(), "-")
}

// pinBundles treats the local images and stand-ins that catalog files name as it
// does bundle images among the sources. Other names stay: as with opm, building
// from files needs no network.
func (d *Draft) pinBundles(ctx context.Context) error {
	home := d.builder.Client.Home()
	status, _ := d.builder.Client.Status(ctx) // A registry that is down stands in for nothing.
	var local []*catalog.Bundle
	var tagged []string
	for i, b := range d.Content.Bundles {
		ref, err := home.Parse(b.Image)
		switch {
		case err != nil || d.isUnstored(ref):
			continue
		case isLocal(ref) || slices.Contains(status.StandIns, ref.String()):
			local = append(local, &d.Content.Bundles[i])
		case ref.Digest == "":
			tagged = append(tagged, b.Image)
		}
	}
	if len(tagged) > 0 {
		d.warnf("bundles named by tag: %d, such as %s; OLM misses a bundle that is pushed again under its tag, "+
			"so prefer digests or a template", len(tagged), slices.Min(tagged))
	}
	if len(local) == 0 {
		return nil
	}
	type bundleID struct{ pkg, name string }
	versions := map[bundleID]string{}
	for _, graph := range d.Content.Graphs() {
		for _, node := range graph.Nodes {
			versions[bundleID{graph.Package, node.Name}] = node.Version
		}
	}
	_, err := inParallel(local, func(b *catalog.Bundle) (struct{}, error) {
		return struct{}{}, d.pinBundle(ctx, b, versions[bundleID{b.Package, b.Name}])
	})
	return err
}

func (d *Draft) isUnstored(ref imageref.Ref) bool {
	for planned := range d.unstored {
		if planned.Repository == ref.Repository && planned.Digest == ref.Digest {
			return true
		}
	}
	return false
}

func (d *Draft) pinBundle(ctx context.Context, b *catalog.Bundle, version string) error {
	s, err := d.builder.Opener.Open(ctx, b.Image)
	if err != nil {
		d.warnf("the image of %s stays as it is written, since it cannot be read: %v; "+
			"OLM cannot install it until it is stored, "+
			"as `kreg catalog build` does with the bundle directories that it is given", b.Name, err)
		return ctx.Err()
	}
	defer s.Close()
	if s.Ref.Digest == "" {
		return fmt.Errorf("the image %s of %s is also the name of a file; rename the file", b.Image, b.Name)
	}
	pinned, err := d.place(s, b.Package, version)
	if err != nil {
		return err
	}
	for i, related := range b.RelatedImages {
		if related.Image == b.Image {
			b.RelatedImages[i].Image = pinned
		}
	}
	b.Image = pinned
	return nil
}
