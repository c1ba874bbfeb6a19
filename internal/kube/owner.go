package kube

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// maxOwners is the longest chain of controllers that is followed from a pod.
const maxOwners = 4

// ownedPods returns the pods that a workload controls. Its selector may match
// others too, as an operand's often matches its operator's.
func (c *Client) ownedPods(ctx context.Context, workload Ref, selector *metav1.LabelSelector) ([]*corev1.Pod, error) {
	selected, err := c.selectPods(ctx, workload.Namespace, selector)
	if err != nil {
		return nil, err
	}
	var owned []*corev1.Pod
	for _, pod := range selected {
		owns, err := c.owns(ctx, workload, pod)
		if err != nil {
			return nil, err
		}
		if owns {
			owned = append(owned, pod)
		}
	}
	return owned, nil
}

func (c *Client) owns(ctx context.Context, workload Ref, pod *corev1.Pod) (bool, error) {
	controller := metav1.GetControllerOf(pod)
	for range maxOwners {
		if controller == nil {
			break
		}
		ref := Ref{controller.APIVersion, controller.Kind, pod.Namespace, controller.Name}
		if ref.Same(workload) {
			return true, nil
		}
		owner, err := c.Get(ctx, ref)
		if IsAbsent(err) {
			// A Deployment may delete a ReplicaSet whose pods are still stopping. Its name tells whose it was.
			hash := pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]
			return workload.Kind == "Deployment" && ref.Name == workload.Name+"-"+hash, nil
		}
		if err != nil {
			return false, err
		}
		controller = metav1.GetControllerOf(owner)
	}
	return false, nil
}
