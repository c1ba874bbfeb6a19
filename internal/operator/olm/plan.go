// Package olm installs operators through the Operator Lifecycle Manager. It owns
// the CatalogSource, OperatorGroup and Subscription of v0, and the ClusterCatalog
// and ClusterExtension of v1, and turns their statuses into the cause of a failure.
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

	Options
}

// Options are the user's part of a Request.
type Options struct {
	// API defaults to the one that the cluster has, and without a cluster to V0.
	API API
	// Name is the catalog's in the cluster. It defaults to the last element of the image's path.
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
	p := Plan{
		request:          r,
		catalogNamespace: cmp.Or(r.Namespace, defaultCatalogNamespace),
		namespace:        cmp.Or(r.Namespace, r.Package),
	}
	if err := p.checkNames(); err != nil {
		return Plan{}, err
	}
	if r.Package == "" {
		return p, nil
	}
	if err := p.chooseBundle(); err != nil {
		return Plan{}, err
	}
	if err := p.chooseTargets(); err != nil {
		return Plan{}, err
	}
	if r.API == V1 && len(p.targets) > 1 {
		return Plan{}, fmt.Errorf("OLM v1 cannot have an operator watch several namespaces (%s); name one, or none for all",
			listed(p.targets))
	}
	return p, nil
}

func (p Plan) checkNames() error {
	const rule = "use up to 63 lower-case letters, digits and inner dashes"
	// OLM names a Service after the CatalogSource.
	if len(validation.IsDNS1035Label(p.request.Name)) > 0 {
		return fmt.Errorf("%q cannot name a catalog: %s, starting with a letter", p.request.Name, rule)
	}
	for _, namespace := range append([]string{p.catalogNamespace}, p.request.TargetNamespaces...) {
		if len(validation.IsDNS1123Label(namespace)) > 0 {
			return fmt.Errorf("%q cannot name a namespace: %s", namespace, rule)
		}
	}
	return nil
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
	channels, err := r.candidateChannels()
	if err != nil {
		return err
	}
	var versions []string
	for _, channel := range channels {
		for _, node := range channel.Nodes {
			versions = append(versions, node.Version)
			if !r.wants(node) {
				continue
			}
			if bundle, found := r.Bundle(node.Name); found {
				p.channel = channel
				p.target = node
				p.bundle = bundle
				return nil
			}
		}
	}
	if r.Version == "" {
		return fmt.Errorf("the channel %s of %s has no head to install; see `kreg catalog validate %s`",
			channels[0].Channel, r.Package, r.Image)
	}
	return fmt.Errorf("the package %s has no version %q to subscribe to; it has: %s",
		r.Package, r.Version, listed(versions))
}

// candidateChannels returns the channels that may supply the bundle, best first.
func (r Request) candidateChannels() ([]catalog.Graph, error) {
	var packages, channels []string
	var candidates []catalog.Graph
	for _, graph := range r.Content.Graphs() {
		packages = append(packages, graph.Package)
		if graph.Package != r.Package {
			continue
		}
		channels = append(channels, graph.Channel)
		switch {
		case graph.Channel == r.Channel, r.Channel == "" && graph.Default:
			candidates = slices.Insert(candidates, 0, graph)
		case r.Channel == "" && r.Version != "":
			candidates = append(candidates, graph)
		}
	}
	if len(channels) == 0 {
		return nil, fmt.Errorf("%s has no package %q; it has: %s", r.Image, r.Package, listed(packages))
	}
	if len(candidates) == 0 {
		return nil, fmt.Errorf("the package %s has no channel %q; it has: %s", r.Package, r.Channel, listed(channels))
	}
	return candidates, nil
}

func (r Request) wants(node catalog.Node) bool {
	if r.Version == "" {
		return node.Head
	}
	return node.Version == strings.TrimPrefix(r.Version, "v")
}

// Bundle finds a bundle of the requested package by its name.
func (r Request) Bundle(name string) (catalog.Bundle, bool) {
	for _, bundle := range r.Content.Bundles {
		if bundle.Package == r.Package && bundle.Name == name {
			return bundle, true
		}
	}
	return catalog.Bundle{}, false
}

// listed joins the distinct names, or the first of them if they are many.
func listed(names []string) string {
	return cmp.Or(brief.List(distinct(names), 20), "none")
}

// distinct returns names sorted, with each once.
func distinct(names []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(names)))
}
