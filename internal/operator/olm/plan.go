// Package olm installs operators through the Operator Lifecycle Manager (v0).
// It owns the CatalogSource, OperatorGroup and Subscription, and turns OLM's
// vague statuses into the cause of a failure.
package olm

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kreg-dev/kreg/internal/base/brief"
	"github.com/kreg-dev/kreg/operator/catalog"
)

// defaultCatalogNamespace is where OLM's release manifests keep the catalogs
// that every namespace can use.
const defaultCatalogNamespace = "olm"

// Request asks for a catalog in a cluster, and optionally for one of its operators.
type Request struct {
	// Image is the catalog's name with its digest, and Content is what it holds.
	Image   string
	Content *catalog.Catalog
	// Directory is where the image keeps the content: /configs if empty.
	Directory string
	// SelfServing is set if the image runs a server of its own.
	SelfServing bool

	// Name is the CatalogSource's. It defaults to the last element of the image's path.
	Name string
	// Namespace takes every object. Without one, the catalog goes to OLM's
	// global namespace and the operator to one named after its package.
	Namespace string

	// Package is the operator to install, if any.
	Package string
	// Channel defaults to the package's default, or to a channel that has Version.
	Channel string
	// Version holds the operator at that version. Without one it follows the channel's head.
	Version string
	// TargetNamespaces are those that the operator watches. The default is all
	// of them, or its own if it cannot watch all.
	TargetNamespaces []string
}

// Plan is a Request that its catalog can meet, with the defaults filled in.
type Plan struct {
	request Request
	// catalogNamespace is a guess until an Installer has asked the cluster.
	catalogNamespace string
	namespace        string
	channel          catalog.Graph
	target           catalog.Node
	bundle           catalog.Bundle
	targets          []string
}

// NewPlan checks a request against its catalog. It needs no cluster.
func NewPlan(r Request) (Plan, error) {
	r.Name = cmp.Or(r.Name, sourceName(r.Image))
	r.Directory = cmp.Or(r.Directory, "/configs")
	// OLM names a Service after the CatalogSource.
	if len(validation.IsDNS1035Label(r.Name)) > 0 {
		return Plan{}, fmt.Errorf("%q cannot name a CatalogSource: use up to 63 lower-case letters, digits and inner dashes, starting with a letter", r.Name)
	}
	for _, namespace := range append([]string{cmp.Or(r.Namespace, defaultCatalogNamespace)}, r.TargetNamespaces...) {
		if len(validation.IsDNS1123Label(namespace)) > 0 {
			return Plan{}, fmt.Errorf("%q cannot name a namespace: use up to 63 lower-case letters, digits and inner dashes", namespace)
		}
	}
	p := Plan{request: r, catalogNamespace: cmp.Or(r.Namespace, defaultCatalogNamespace), namespace: cmp.Or(r.Namespace, r.Package)}
	if r.Package == "" {
		return p, nil
	}
	if err := p.chooseBundle(); err != nil {
		return Plan{}, err
	}
	if err := p.chooseTargets(); err != nil {
		return Plan{}, err
	}
	return p, nil
}

// sourceName makes a Service's name of the last element of an image's path.
func sourceName(image string) string {
	name := image[strings.LastIndex(image, "/")+1:]
	if end := strings.IndexAny(name, ":@"); end >= 0 {
		name = name[:end]
	}
	name = strings.NewReplacer("_", "-", ".", "-").Replace(name)
	if name == "" || name[0] < 'a' {
		name = "catalog-" + name
	}
	return strings.TrimRight(name[:min(len(name), validation.DNS1035LabelMaxLength)], "-")
}

func (p *Plan) chooseBundle() error {
	r := p.request
	var packages, channels, versions []string
	var candidates []catalog.Graph
	for _, g := range r.Content.Graphs() {
		packages = append(packages, g.Package)
		if g.Package != r.Package {
			continue
		}
		channels = append(channels, g.Channel)
		switch {
		case g.Channel == r.Channel, r.Channel == "" && g.Default:
			candidates = slices.Insert(candidates, 0, g)
		case r.Channel == "" && r.Version != "":
			candidates = append(candidates, g)
		}
	}
	if len(channels) == 0 {
		return fmt.Errorf("%s has no package %q; it has: %s", r.Image, r.Package, listed(packages))
	}
	if len(candidates) == 0 {
		return fmt.Errorf("the package %s has no channel %q; it has: %s", r.Package, r.Channel, listed(channels))
	}
	for _, g := range candidates {
		for _, node := range g.Nodes {
			versions = append(versions, node.Version)
			wanted := r.Version == "" && node.Head || r.Version != "" && node.Version == strings.TrimPrefix(r.Version, "v")
			i := slices.IndexFunc(r.Content.Bundles, func(b catalog.Bundle) bool { return b.Package == r.Package && b.Name == node.Name })
			if wanted && i >= 0 {
				p.channel, p.target, p.bundle = g, node, r.Content.Bundles[i]
				return nil
			}
		}
	}
	if r.Version == "" {
		return fmt.Errorf("the channel %s of %s has no head to install; see `kreg catalog validate %s`", candidates[0].Channel, r.Package, r.Image)
	}
	return fmt.Errorf("the package %s has no version %q to subscribe to; it has: %s", r.Package, r.Version, listed(versions))
}

// listed joins the distinct names, or the first of them if they are many.
func listed(names []string) string {
	return cmp.Or(brief.List(slices.Compact(slices.Sorted(slices.Values(names))), 20), "none")
}
