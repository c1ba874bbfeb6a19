package olm

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	"github.com/sirupsen/logrus"
	appsv1 "k8s.io/api/apps/v1"

	"github.com/kreg-dev/kreg/internal/kube"
)

// Installer carries out plans in one cluster.
type Installer struct {
	Kube *kube.Client
	Log  logrus.FieldLogger
	// Unwired may be nil.
	Unwired WiringCheck
}

// WiringCheck says what to run so that the pods of OLM v1's controllers pull
// through kreg. It returns "" if they do, or if it cannot tell.
type WiringCheck func(ctx context.Context, c *kube.Client, controllers []kube.Ref) string

// Result is what runs after an Apply. It has only the catalog's fields if the
// plan has no package.
type Result struct {
	API   API    `json:"olm"`
	Image string `json:"image"`

	CatalogSource    string `json:"catalogSource,omitempty"`
	CatalogNamespace string `json:"catalogNamespace,omitempty"`
	ClusterCatalog   string `json:"clusterCatalog,omitempty"`
	ClusterExtension string `json:"clusterExtension,omitempty"`

	Namespace    string `json:"namespace,omitempty"`
	Subscription string `json:"subscription,omitempty"`
	Channel      string `json:"channel,omitempty"`
	CSV          string `json:"csv,omitempty"`
	Version      string `json:"version,omitempty"`

	Deployments []kube.Ref `json:"-"`
	// CRDs are the names of those that the operator owns.
	CRDs []string `json:"-"`
}

// Catalog names the object that serves the catalog.
func (r Result) Catalog() kube.Ref {
	if r.API == V1 {
		return refV1(kindClusterCatalog, r.ClusterCatalog)
	}
	return ref(v1alpha1.CatalogSourceKind, r.CatalogNamespace, r.CatalogSource)
}

// Apply creates or updates the catalog and waits until OLM serves its content.
// If the plan has a package, it then installs or upgrades that operator, and
// waits until the planned version runs. ctx's deadline bounds the waits, which
// fail with a *kube.WaitError.
func (in Installer) Apply(ctx context.Context, p Plan) (Result, error) {
	p, err := in.forCluster(ctx, p)
	if err != nil {
		return Result{}, err
	}
	if p.request.API == V1 {
		return in.applyV1(ctx, p)
	}
	return in.applyV0(ctx, p)
}

func (in Installer) applyV0(ctx context.Context, p Plan) (Result, error) {
	in.locate(ctx, &p)
	result := Result{API: V0, Image: p.request.Image, CatalogSource: p.request.Name, CatalogNamespace: p.catalogNamespace}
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
// for an operator. It chooses their names, so they are found by label.
func (in Installer) Endpoints(ctx context.Context, installed Result) ([]kube.Ref, error) {
	owner := "olm.owner=" + installed.CSV + ",olm.owner.namespace=" + installed.Namespace
	if installed.API == V1 {
		owner = ownedBy(installed.ClusterExtension)
	}
	var refs []kube.Ref
	for _, kind := range []kube.Ref{
		{APIVersion: "admissionregistration.k8s.io/v1", Kind: "ValidatingWebhookConfiguration"},
		{APIVersion: "admissionregistration.k8s.io/v1", Kind: "MutatingWebhookConfiguration"},
		{APIVersion: "apiregistration.k8s.io/v1", Kind: "APIService"},
	} {
		objs, err := in.Kube.List(ctx, kind, owner)
		if err != nil {
			return nil, fmt.Errorf("listing the %ss of %s: %w", kind.Kind, installed.CSV, err)
		}
		refs = append(refs, kube.RefsOf(objs)...)
	}
	return refs, nil
}

// locate finds the namespace in which OLM v0 keeps global catalogs.
func (in Installer) locate(ctx context.Context, p *Plan) {
	if p.request.Namespace != "" {
		return
	}
	// A user who may not list Deployments keeps the default.
	allDeployments := kube.Deployment("", "")
	operators, _ := kube.ListAs[appsv1.Deployment](ctx, in.Kube, allDeployments, "app=catalog-operator")
	for _, operator := range operators {
		p.catalogNamespace = operator.Namespace
		for _, container := range operator.Spec.Template.Spec.Containers {
			p.catalogNamespace = cmp.Or(namespaceFlag(container.Args), p.catalogNamespace)
		}
	}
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
		refs = append(refs, kube.Deployment(csv.Namespace, d.Name))
	}
	return refs
}
