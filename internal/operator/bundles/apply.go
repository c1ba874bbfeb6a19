package bundles

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sirupsen/logrus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kreg-dev/kreg/internal/kube"
	"github.com/kreg-dev/kreg/internal/operator/privatekey"
	"github.com/kreg-dev/kreg/internal/operator/source"
	"github.com/kreg-dev/kreg/operator/bundle"
)

// Applier installs bundles in one cluster.
type Applier struct {
	Opener source.Opener
	Kube   *kube.Client
	Log    logrus.FieldLogger
}

// ApplyOptions say what `kreg bundle apply` installs.
type ApplyOptions struct {
	Source string
	bundle.Options
	// DryRun only reads the cluster.
	DryRun bool
	// Timeout bounds the work in the cluster.
	Timeout time.Duration
}

// Applied is the JSON output of `kreg bundle apply`. Objects are named as KIND NAMESPACE/NAME.
type Applied struct {
	CSV     string   `json:"csv"`
	Applied []string `json:"applied"`
	Deleted []string `json:"deleted"`
}

// Apply converts and applies a bundle, deletes what only an earlier version of
// its package had, and waits until the operator is ready.
func (a Applier) Apply(ctx context.Context, opts ApplyOptions) (Applied, error) {
	b, err := a.Opener.Bundle(ctx, opts.Source)
	if err != nil {
		return Applied{}, err
	}
	converted, err := bundle.Convert(b, opts.Options)
	if err != nil {
		return Applied{}, source.Blame(opts.Source, err)
	}
	for _, warning := range WarningsForCluster(converted) {
		a.Log.Warn(warning)
	}

	ctx, cancel := context.WithTimeout(ctx, opts.Timeout)
	defer cancel()
	current := kube.RefsOf(converted.Objects)
	installation := labels.Set{bundle.PackageLabel: b.Package, bundle.NamespaceLabel: opts.Namespace}
	leftovers, err := a.leftovers(ctx, installation, current)
	if err != nil {
		return Applied{}, err
	}
	result := Applied{CSV: b.CSV.Name, Applied: names(current), Deleted: names(leftovers)}
	if opts.DryRun {
		return result, nil
	}

	_, err = a.Kube.Apply(ctx, opts.Namespace, converted.Objects...)
	if errors.Is(err, kube.ErrNotServed) {
		return Applied{}, fmt.Errorf("%w: install its CRD, or leave it out with --omit-custom-kinds", err)
	}
	if err != nil {
		return Applied{}, err
	}
	// A webhook that the new version dropped could keep it from starting, so the wait comes last.
	if err := a.Kube.Delete(ctx, leftovers...); err != nil {
		return Applied{}, err
	}
	if err := a.Kube.Wait(ctx, current...); err != nil {
		return Applied{}, err
	}
	return result, nil
}

// WarningsForCluster leaves out the warnings about private keys, for objects that are never printed.
func WarningsForCluster(converted *bundle.Result) []string {
	aboutKeys := privatekey.Warnings(converted.Objects)
	isAboutKeys := func(text string) bool { return slices.Contains(aboutKeys, text) }
	return slices.DeleteFunc(slices.Clone(converted.Warnings), isAboutKeys)
}

// leftovers returns the objects, in any namespace, that have an installation's labels and are not current.
func (a Applier) leftovers(ctx context.Context, installation labels.Set, current []kube.Ref) ([]kube.Ref, error) {
	var refs []kube.Ref
	for _, kind := range prunableKinds() {
		objects, err := a.Kube.List(ctx, kind, installation.String())
		if kube.IsAbsent(err) {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("looking for an earlier version's objects of kind %s: %w", kind.Kind, err)
		}
		for _, object := range objects {
			// An operator may copy its own labels to what it makes.
			madeByOthers := metav1.GetControllerOf(object) != nil
			if ref := kube.RefOf(object); !madeByOthers && !slices.ContainsFunc(current, ref.Same) {
				refs = append(refs, ref)
			}
		}
	}
	return refs, nil
}

// prunableKinds are those that a conversion makes, but for CRDs and Namespaces,
// whose deletion would take users' objects along.
func prunableKinds() []kube.Ref {
	return slices.Concat(
		kube.Kinds("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"),
		kube.Kinds("apiregistration.k8s.io/v1", "APIService"),
		kube.Kinds("apps/v1", "Deployment"),
		kube.Kinds("v1", "ConfigMap", "Secret", "Service", "ServiceAccount"),
		kube.Kinds("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "ClusterRole", "RoleBinding", "Role"),
		kube.Kinds("networking.k8s.io/v1", "NetworkPolicy"),
		kube.Kinds("policy/v1", "PodDisruptionBudget"),
		kube.Kinds("scheduling.k8s.io/v1", "PriorityClass"),
		kube.Kinds("cert-manager.io/v1", "Certificate", "Issuer"),
		kube.Kinds("monitoring.coreos.com/v1", "PodMonitor", "PrometheusRule", "ServiceMonitor"),
		kube.Kinds("autoscaling.k8s.io/v1", "VerticalPodAutoscaler"),
		kube.Kinds("console.openshift.io/v1",
			"ConsoleCLIDownload", "ConsoleLink", "ConsolePlugin", "ConsoleQuickStart", "ConsoleYAMLSample"),
	)
}

func names(refs []kube.Ref) []string {
	texts := make([]string, len(refs))
	for i, ref := range refs {
		texts[i] = ref.String()
	}
	return texts
}
