package bundle

import (
	"maps"
	"slices"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
)

// configure applies a Subscription's config as OLM does.
func configure(deployment *appsv1.Deployment, config *v1alpha1.SubscriptionConfig) {
	template := &deployment.Spec.Template
	pod := &template.Spec
	for i := range pod.Containers {
		container := &pod.Containers[i]
		container.Env = overlay(container.Env, config.Env, envName)
		container.EnvFrom = appendNew(container.EnvFrom, config.EnvFrom)
		container.VolumeMounts = overlayMounts(container.VolumeMounts, config.VolumeMounts)
		if config.Resources != nil {
			container.Resources = *config.Resources
		}
	}
	pod.Volumes = overlay(pod.Volumes, config.Volumes, func(v corev1.Volume) string { return v.Name })
	pod.Tolerations = appendNew(pod.Tolerations, config.Tolerations)
	if config.NodeSelector != nil {
		pod.NodeSelector = config.NodeSelector
	}
	if config.Affinity != nil {
		pod.Affinity = overlayAffinity(pod.Affinity, *config.Affinity)
	}
	deployment.Annotations = config.Annotations
	own := template.Annotations
	template.Annotations = map[string]string{}
	maps.Copy(template.Annotations, config.Annotations)
	maps.Copy(template.Annotations, own)
}

func envName(v corev1.EnvVar) string { return v.Name }

// overlay puts each item in the place of the one with its key, or at the end.
func overlay[T any](list, items []T, key func(T) string) []T {
	for _, item := range items {
		if i := slices.IndexFunc(list, func(old T) bool { return key(old) == key(item) }); i >= 0 {
			list[i] = item
		} else {
			list = append(list, item)
		}
	}
	return list
}

// overlayMounts replaces mounts by name, and also by path, which must be unique.
// The config may mount one volume several times.
func overlayMounts(list, mounts []corev1.VolumeMount) []corev1.VolumeMount {
	for _, mount := range mounts {
		list = slices.DeleteFunc(list, func(old corev1.VolumeMount) bool {
			return old.Name == mount.Name || old.MountPath == mount.MountPath
		})
	}
	return append(list, mounts...)
}

// appendNew appends the items that list lacks.
func appendNew[T any](list, items []T) []T {
	for _, item := range items {
		if !slices.ContainsFunc(list, func(old T) bool { return equality.Semantic.DeepEqual(old, item) }) {
			list = append(list, item)
		}
	}
	return list
}

// overlayAffinity replaces each part that config has. An empty part erases its
// counterpart, and an empty config erases all.
func overlayAffinity(old *corev1.Affinity, config corev1.Affinity) *corev1.Affinity {
	if config == (corev1.Affinity{}) {
		return nil
	}
	if old == nil {
		old = &corev1.Affinity{}
	}
	if node := config.NodeAffinity; node != nil && isEmpty(node.RequiredDuringSchedulingIgnoredDuringExecution) {
		node.RequiredDuringSchedulingIgnoredDuringExecution = nil
	}
	merged := corev1.Affinity{
		NodeAffinity:    overlayPart(old.NodeAffinity, config.NodeAffinity),
		PodAffinity:     overlayPart(old.PodAffinity, config.PodAffinity),
		PodAntiAffinity: overlayPart(old.PodAntiAffinity, config.PodAntiAffinity),
	}
	if merged == (corev1.Affinity{}) {
		return nil
	}
	return &merged
}

func overlayPart[T any](old, part *T) *T {
	switch {
	case part == nil:
		return old
	case isEmpty(part):
		return nil
	}
	return part
}

func isEmpty[T any](value *T) bool { return equality.Semantic.DeepEqual(value, new(T)) }
