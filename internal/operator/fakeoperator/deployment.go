package fakeoperator

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kreg-dev/kreg/internal/operator/fakeoperator/manager"
)

// deployment meets the restricted pod security level.
func (o *Operator) deployment(r release, image string) appsv1.DeploymentSpec {
	labels := map[string]string{"app.kubernetes.io/name": o.name}
	if r.selector != "" {
		labels[Group(o.name)+"/selector"] = r.selector
	}
	probe := func(path string, period int32) *corev1.Probe {
		get := &corev1.HTTPGetAction{Path: path, Port: intstr.FromInt32(manager.ProbePort)}
		return &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: get}, PeriodSeconds: period, TimeoutSeconds: 5}
	}
	return appsv1.DeploymentSpec{
		Replicas: new(int32(1)),
		Selector: &metav1.LabelSelector{MatchLabels: labels},
		Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: labels},
			Spec: corev1.PodSpec{
				ServiceAccountName: o.name,
				SecurityContext: &corev1.PodSecurityContext{
					RunAsNonRoot:   new(true),
					SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
				},
				Containers: []corev1.Container{{
					Name:  "manager",
					Image: image,
					Args:  o.args(r),
					Env: []corev1.EnvVar{{Name: "WATCH_NAMESPACE", ValueFrom: &corev1.EnvVarSource{
						FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.annotations['olm.targetNamespaces']"},
					}}},
					LivenessProbe:  probe(manager.LivePath, 10),
					ReadinessProbe: probe(manager.ReadyPath, 1),
					Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{
						corev1.ResourceCPU: resource.MustParse("10m"), corev1.ResourceMemory: resource.MustParse("32Mi"),
					}},
					SecurityContext: &corev1.SecurityContext{
						AllowPrivilegeEscalation: new(false),
						ReadOnlyRootFilesystem:   new(true),
						Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
					},
				}},
			},
		},
	}
}

// args carry all but the name and the version, which are the image's own. So a
// fault shows in the manifests, and can be edited there.
func (o *Operator) args(r release) []string {
	var args []string
	for _, flag := range []struct {
		text string
		set  bool
	}{
		{"--api-version=v2", r.versionDropped},
		{"--webhooks", len(o.webhooks) > 0},
		{"--finalizer", o.finalizer},
		{"--crash", r.crashes},
		{"--never-ready", r.neverReady},
	} {
		if flag.set {
			args = append(args, flag.text)
		}
	}
	return args
}
