package olm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	"github.com/sirupsen/logrus"
	appsv1 "k8s.io/api/apps/v1"

	"github.com/kreg-dev/kreg/internal/kube"
)

// ErrNotInstalled is wrapped by the error for a cluster that lacks OLM's APIs.
var ErrNotInstalled = errors.New("OLM is not installed")

// Installer carries out plans in one cluster.
type Installer struct {
	Kube *kube.Client
	Log  logrus.FieldLogger
}

// Result is what runs after an Apply. It has only the catalog's fields if the
// plan has no package.
type Result struct {
	Image            string `json:"image"`
	CatalogSource    string `json:"catalogSource"`
	CatalogNamespace string `json:"catalogNamespace"`

	Namespace    string `json:"namespace,omitempty"`
	Subscription string `json:"subscription,omitempty"`
	Channel      string `json:"channel,omitempty"`
	CSV          string `json:"csv,omitempty"`
	Version      string `json:"version,omitempty"`

	Deployments []kube.Ref `json:"-"`
	// CRDs are the names of those that the operator owns.
	CRDs []string `json:"-"`
}

// Apply creates or updates the CatalogSource and waits until OLM serves its
// content. If the plan has a package, it then installs that operator, or moves
// its subscription on, and waits until the planned version runs. ctx's deadline
// bounds the waits, which fail with a *kube.WaitError.
func (in Installer) Apply(ctx context.Context, p Plan) (Result, error) {
	if err := in.locate(ctx, &p); err != nil {
		return Result{}, err
	}
	result := Result{Image: p.request.Image, CatalogSource: p.request.Name, CatalogNamespace: p.catalogNamespace}
	for _, namespace := range p.namespaces() {
		if _, err := in.Kube.EnsureNamespace(ctx, namespace); err != nil {
			return result, err
		}
	}
	if p.request.Package == "" {
		return result, in.applyCatalog(ctx, p)
	}

	s := &subscriber{Installer: in, Plan: p, name: p.request.Package}
	if err := s.install(ctx); err != nil {
		return result, err
	}
	csv, err := in.getCSV(ctx, p.csvRef(p.target.Name))
	if err != nil {
		return result, err
	}
	result.Namespace = p.namespace
	result.Subscription = s.name
	result.Channel = p.channel.Channel
	result.CSV = p.target.Name
	result.Version = p.target.Version
	result.Deployments = deployments(csv)
	result.CRDs = ownedCRDs(csv)
	return result, nil
}

func ownedCRDs(csv *v1alpha1.ClusterServiceVersion) []string {
	var names []string
	for _, owned := range csv.Spec.CustomResourceDefinitions.Owned {
		if !slices.Contains(names, owned.Name) {
			names = append(names, owned.Name)
		}
	}
	return names
}

// Endpoints returns the webhook configurations and APIServices that OLM made
// for an operator. It gives the former random names, so they are found by label.
func (in Installer) Endpoints(ctx context.Context, installed Result) ([]kube.Ref, error) {
	var refs []kube.Ref
	for _, kind := range []kube.Ref{
		{APIVersion: "admissionregistration.k8s.io/v1", Kind: "ValidatingWebhookConfiguration"},
		{APIVersion: "admissionregistration.k8s.io/v1", Kind: "MutatingWebhookConfiguration"},
		{APIVersion: "apiregistration.k8s.io/v1", Kind: "APIService"},
	} {
		objs, err := in.Kube.List(ctx, kind, "olm.owner="+installed.CSV+",olm.owner.namespace="+installed.Namespace)
		if err != nil {
			return nil, fmt.Errorf("listing the %ss of %s: %w", kind.Kind, installed.CSV, err)
		}
		refs = append(refs, kube.RefsOf(objs)...)
	}
	return refs, nil
}

// locate checks that OLM is there, and finds its namespace for global catalogs.
func (in Installer) locate(ctx context.Context, p *Plan) error {
	_, err := in.Kube.Namespaced(ctx, p.sourceRef())
	if errors.Is(err, kube.ErrNotServed) {
		const advice = "Either install OLM v0 (https://olm.operatorframework.io), or do without it: " +
			"kreg bundle convert BUNDLE --namespace NS | kubectl apply --server-side -f -"
		return fmt.Errorf("%w in the cluster %s: it has no CatalogSource API. %s", ErrNotInstalled, in.Kube.Context, advice)
	}
	if err != nil {
		return err
	}
	if p.request.Namespace != "" {
		return nil
	}
	// A user who may not list Deployments keeps the default.
	allDeployments := kube.Ref{APIVersion: "apps/v1", Kind: "Deployment"}
	operators, _ := kube.ListAs[appsv1.Deployment](ctx, in.Kube, allDeployments, "app=catalog-operator")
	for _, operator := range operators {
		p.catalogNamespace = operator.Namespace
		for _, container := range operator.Spec.Template.Spec.Containers {
			p.catalogNamespace = cmp.Or(namespaceFlag(container.Args), p.catalogNamespace)
		}
	}
	return nil
}

func namespaceFlag(args []string) string {
	for i, arg := range args {
		name, value, joined := strings.Cut(arg, "=")
		if name != "--namespace" && name != "-namespace" {
			continue
		}
		if !joined && i+1 < len(args) {
			value = args[i+1]
		}
		if !strings.Contains(value, "$") {
			return value
		}
	}
	return ""
}

func deployments(csv *v1alpha1.ClusterServiceVersion) []kube.Ref {
	var refs []kube.Ref
	for _, d := range csv.Spec.InstallStrategy.StrategySpec.DeploymentSpecs {
		refs = append(refs, kube.Ref{APIVersion: "apps/v1", Kind: "Deployment", Namespace: csv.Namespace, Name: d.Name})
	}
	return refs
}
