package bundle

import (
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// certMount is a place where OLM puts a serving certificate, and where
// operators therefore look for one.
type certMount struct{ volume, dir, cert, key string }

func certMounts() []certMount {
	return []certMount{
		{"webhook-cert", "/tmp/k8s-webhook-server/serving-certs", "tls.crt", "tls.key"},
		{"apiservice-cert", "/apiserver.local.config/certificates", "apiserver.crt", "apiserver.key"},
	}
}

func isCertVolume(name string) bool {
	return slices.ContainsFunc(certMounts(), func(m certMount) bool { return m.volume == name })
}

// certVolumeAt returns the certificate volume that covers a path, or "".
func certVolumeAt(mountPath string) string {
	for _, m := range certMounts() {
		if strings.HasPrefix(path.Clean(mountPath)+"/", m.dir+"/") {
			return m.volume
		}
	}
	return ""
}

// displacedVolumes maps each volume that is mounted where a certificate goes to
// the certificate volume that takes its place.
func displacedVolumes(pod *corev1.PodSpec) map[string]string {
	displaced := map[string]string{}
	for _, container := range pod.Containers {
		for _, mount := range container.VolumeMounts {
			if volume := certVolumeAt(mount.MountPath); volume != "" {
				displaced[mount.Name] = volume
			}
		}
	}
	return displaced
}

// mountCertificate mounts a Secret at both places in every container.
//
// A displaced Secret stood for this certificate and is unlikely to exist, so its
// other mounts get the certificate too. Any other displaced volume stays for as
// long as something mounts it.
func mountCertificate(pod *corev1.PodSpec, secret string, withCA bool) {
	displaced := displacedVolumes(pod)
	for i := range pod.Containers {
		replaceCertMounts(&pod.Containers[i])
	}
	mounted := map[string]bool{}
	for _, container := range containers(pod) {
		for i := range container.VolumeMounts {
			mount := &container.VolumeMounts[i]
			if displaced[mount.Name] != "" && isSecretVolume(pod, mount.Name) && !isCertVolume(mount.Name) {
				mount.Name = displaced[mount.Name]
			}
			mounted[mount.Name] = true
		}
	}
	pod.Volumes = slices.DeleteFunc(pod.Volumes, func(v corev1.Volume) bool {
		unused := displaced[v.Name] != "" && !mounted[v.Name]
		return unused || isCertVolume(v.Name)
	})
	for _, m := range certMounts() {
		pod.Volumes = append(pod.Volumes, m.volumeOf(secret, withCA))
	}
}

func replaceCertMounts(container *corev1.Container) {
	isInTheWay := func(m corev1.VolumeMount) bool { return certVolumeAt(m.MountPath) != "" }
	container.VolumeMounts = slices.DeleteFunc(container.VolumeMounts, isInTheWay)
	for _, m := range certMounts() {
		container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: m.volume, MountPath: m.dir})
	}
}

func isSecretVolume(pod *corev1.PodSpec, name string) bool {
	return slices.ContainsFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == name && v.Secret != nil })
}

// volumeOf returns the volume that shows a Secret under this mount's file names.
func (m certMount) volumeOf(secret string, withCA bool) corev1.Volume {
	items := []corev1.KeyToPath{
		{Key: corev1.TLSCertKey, Path: m.cert},
		{Key: corev1.TLSPrivateKeyKey, Path: m.key},
	}
	if withCA {
		items = append(items, corev1.KeyToPath{Key: caKey, Path: caKey})
	}
	source := &corev1.SecretVolumeSource{SecretName: secret, Items: items}
	return corev1.Volume{Name: m.volume, VolumeSource: corev1.VolumeSource{Secret: source}}
}
