package olm

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kreg-dev/kreg/internal/kube"
	"github.com/kreg-dev/kreg/operator/catalog"
)

const (
	conditionProgressing = "Progressing"
	conditionServing     = "Serving"
	conditionInstalled   = "Installed"

	// OLM tells an operator's pods what to watch by this annotation.
	targetsAnnotation = "olm.targetNamespaces"
)

// submit applies an object, and drops OLM's earlier failure from its status. With the spec as it
// was, that would pass for a new verdict, although the catalog or OLM's wiring may have changed.
// The write also makes OLM try again at once, where it would back off for minutes.
func (v *installerV1) submit(ctx context.Context, obj *unstructured.Unstructured) error {
	applied, err := v.Kube.Apply(ctx, "", obj)
	if err != nil {
		return err
	}
	type withConditions struct {
		Status struct {
			Conditions []metav1.Condition `json:"conditions"`
		} `json:"status"`
	}
	live, err := kube.As[withConditions](applied[0])
	if err != nil {
		return err
	}
	progress := currentProgress(live.Status.Conditions, applied[0].GetGeneration())
	if progress == nil || !failed(progress) {
		return nil
	}
	meta.RemoveStatusCondition(&live.Status.Conditions, conditionProgressing)
	patch, err := json.Marshal(live)
	if err != nil {
		return err
	}
	return v.Kube.Merge(ctx, kube.RefOf(obj), patch, "status")
}

func (v *installerV1) serveCatalog(ctx context.Context) error {
	if err := v.submit(ctx, v.clusterCatalog()); err != nil {
		return err
	}
	v.Log.Infof("waiting for %s", v.clusterCatalogRef())
	return v.Kube.Until(ctx, v.clusterCatalogRef().String(), v.inspectClusterCatalog)
}

// inspectClusterCatalog does not take Serving at its word: it stays true for the old image when an update fails.
func (v *installerV1) inspectClusterCatalog(ctx context.Context) (kube.State, error) {
	live, err := kube.GetAs[clusterCatalog](ctx, v.Kube, v.clusterCatalogRef())
	if err != nil {
		return kube.State{}, err
	}
	_, digest, _ := strings.Cut(v.request.Image, "@")
	serving := meta.FindStatusCondition(live.Status.Conditions, conditionServing)
	isServing := serving != nil && serving.Status == metav1.ConditionTrue
	if isServing && strings.HasSuffix(live.Status.ResolvedSource.Image.Ref, "@"+digest) {
		return kube.State{Ready: true}, nil
	}
	if serving != nil && serving.Reason == "UserSpecifiedUnavailable" {
		return kube.State{Reason: "its spec.availabilityMode is Unavailable; remove that field", Permanent: true}, nil
	}
	progress := currentProgress(live.Status.Conditions, live.Generation)
	if progress == nil {
		return v.inspectControllers(ctx)
	}
	if !failed(progress) {
		return kube.State{Reason: "OLM is unpacking the image"}, nil
	}
	return v.explain(ctx, progress, v.request.Image), nil
}

// inspectExtension does not take Installed at its word: it stays true when an
// upgrade fails, and while the operator crashes.
func (v *installerV1) inspectExtension(ctx context.Context, step catalog.Node) (kube.State, error) {
	live, err := kube.GetAs[clusterExtension](ctx, v.Kube, v.extensionRef())
	if err != nil {
		return kube.State{}, err
	}
	progress := currentProgress(live.Status.Conditions, live.Generation)
	if progress == nil {
		return v.inspectControllers(ctx)
	}
	bundle, _ := v.request.Bundle(step.Name)
	if failed(progress) {
		return v.explain(ctx, progress, bundle.Image), nil
	}
	if live.runs(bundle) {
		return v.inspectOperator(ctx)
	}
	// Some releases report an install only once its pods are ready.
	if progress.Reason == "RollingOut" {
		state, err := v.inspectOperator(ctx)
		if err != nil || !state.Ready {
			return state, err
		}
	}
	return kube.State{Reason: "OLM has not yet installed " + bundle.Image}, nil
}

// currentProgress returns the Progressing condition, or nil if OLM has not seen the spec as it is now.
func currentProgress(conditions []metav1.Condition, generation int64) *metav1.Condition {
	progress := meta.FindStatusCondition(conditions, conditionProgressing)
	if progress == nil || progress.ObservedGeneration < generation {
		return nil
	}
	return progress
}

// failed goes by the reason as well, since Progressing is true both after a success and between retries.
func failed(progress *metav1.Condition) bool {
	return progress.Status == metav1.ConditionFalse || progress.Reason == "Retrying"
}

// runs reports whether the extension has installed this very build of a bundle.
// Only the condition's message tells two builds of one version apart.
func (e *clusterExtension) runs(bundle catalog.Bundle) bool {
	installed := meta.FindStatusCondition(e.Status.Conditions, conditionInstalled)
	if installed == nil || installed.Status != metav1.ConditionTrue || e.Status.Install.Bundle.Name != bundle.Name {
		return false
	}
	namesDigest := strings.Contains(installed.Message, "@sha256:")
	return !namesDigest || strings.Contains(installed.Message, bundle.Image)
}

// inspectControllers looks for the reason why an object has no status.
func (v *installerV1) inspectControllers(ctx context.Context) (kube.State, error) {
	state, err := v.inspectDeployments(ctx, v.release.controllers)
	if err != nil || !state.Ready {
		return state, err
	}
	return kube.State{Reason: "OLM has not yet acted on it"}, nil
}

func (v *installerV1) inspectOperator(ctx context.Context) (kube.State, error) {
	all, err := kube.ListAs[appsv1.Deployment](ctx, v.Kube, kube.Deployment(v.namespace, ""), ownedBy(v.form.name))
	if err != nil {
		return kube.State{}, err
	}
	var refs []kube.Ref
	for _, deployment := range all {
		workload := kube.Deployment(deployment.Namespace, deployment.Name)
		watched := deployment.Spec.Template.Annotations[targetsAnnotation]
		if len(v.targets) > 0 && watched != v.targets[0] {
			reason := fmt.Sprintf("OLM has not told %s to watch only %s; %s", workload, v.targets[0], watchAdvice)
			return v.grace.observe(kube.State{Reason: reason}), nil
		}
		refs = append(refs, workload)
	}
	return v.inspectDeployments(ctx, refs)
}

// inspectDeployments returns the state of the worst.
func (in Installer) inspectDeployments(ctx context.Context, deployments []kube.Ref) (kube.State, error) {
	worst := kube.State{Ready: true}
	for _, deployment := range deployments {
		state, err := in.Kube.Inspect(ctx, deployment)
		if err != nil {
			return kube.State{}, err
		}
		state.Reason = deployment.String() + ": " + state.Reason
		if state.Permanent {
			return state, nil
		}
		if worst.Ready && !state.Ready {
			worst = state
		}
	}
	return worst, nil
}
