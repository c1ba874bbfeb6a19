package olm

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kreg-dev/kreg/internal/base/brief"
	"github.com/kreg-dev/kreg/internal/kube"
)

const oldOLMHint = "OLM before 0.33 needs a self-serving catalog: build it with --opm-image"

func (in Installer) applyCatalog(ctx context.Context, p Plan) error {
	if _, err := in.Kube.Apply(ctx, "", p.catalogSource()); err != nil {
		return p.explainRejection(err)
	}
	in.Log.Infof("waiting for %s", p.sourceRef())
	var grace gracePeriod
	return in.Kube.Until(ctx, p.sourceRef().String(), func(ctx context.Context) (kube.State, error) {
		return in.inspectCatalog(ctx, p, &grace)
	})
}

// explainRejection adds the likely cause to the API server's refusal of the CatalogSource.
func (p Plan) explainRejection(err error) error {
	if apierrors.IsNotFound(err) && p.request.Namespace == "" {
		return fmt.Errorf("%w: the cluster has OLM's CRDs, but kreg found no catalog-operator; "+
			"finish installing OLM, or name a namespace", err)
	}
	text := err.Error()
	if strings.Contains(text, "extractContent") || strings.Contains(text, "grpcPodConfig") {
		return fmt.Errorf("%w; %s", err, oldOLMHint)
	}
	return err
}

// inspectCatalog does not take READY at its word: after a change of image, that
// is the state of the connection to the old pod.
func (in Installer) inspectCatalog(ctx context.Context, p Plan, grace *gracePeriod) (kube.State, error) {
	source, err := kube.GetAs[v1alpha1.CatalogSource](ctx, in.Kube, p.sourceRef())
	if err != nil {
		return kube.State{}, err
	}
	pods, err := in.Kube.ListPods(ctx, source.Namespace, "olm.catalogSource="+source.Name)
	if err != nil {
		return kube.State{}, err
	}
	waiting := func(reason string) kube.State {
		return kube.State{Reason: reason, Suspects: []kube.Ref{p.sourceRef()}}
	}
	current := slices.IndexFunc(pods, func(pod *corev1.Pod) bool {
		return pod.DeletionTimestamp == nil && slices.Contains(images(&pod.Spec), p.request.Image)
	})
	if current < 0 && source.Status.Message != "" {
		return grace.observe(waiting(brief.Line(source.Status.Message))), nil
	}
	if current < 0 {
		return waiting("OLM has not made a pod for this image; is its catalog-operator running?"), nil
	}

	pod := pods[current]
	state, err := in.Kube.Inspect(ctx, kube.PodRef(pod))
	if err != nil {
		return kube.State{}, err
	}
	if !state.Ready {
		restarted := func(status corev1.ContainerStatus) bool { return status.RestartCount > 0 }
		if slices.ContainsFunc(pod.Status.InitContainerStatuses, restarted) {
			state.Reason += " (" + oldOLMHint + ")"
		}
		return state, nil
	}

	connection := source.Status.GRPCConnectionState
	switch {
	case len(pods) > 1:
		return waiting("the previous catalog pod is still stopping"), nil
	case connection == nil || !connection.LastConnectTime.After(pod.CreationTimestamp.Time):
		return waiting("OLM has not yet connected to its pod"), nil
	case connection.LastObservedState != "READY":
		reason := "its pod is ready, but OLM's connection to " + connection.Address + " is " + connection.LastObservedState
		return waiting(reason), nil
	}
	return kube.State{Ready: true}, nil
}

func images(pod *corev1.PodSpec) []string {
	var images []string
	for _, container := range slices.Concat(pod.InitContainers, pod.Containers) {
		images = append(images, container.Image)
	}
	return images
}
