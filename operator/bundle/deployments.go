package bundle

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

// certAnnotation restarts pods when their self-signed certificate changes,
// since not every server reloads it.
const certAnnotation = "kreg.dev/cert-hash"

func (c *converter) addDeployments() error {
	images, err := newImageReplacer(c.opts.ReplaceImages)
	if err != nil {
		return err
	}
	for _, spec := range c.bundle.strategy().DeploymentSpecs {
		deployment := &appsv1.Deployment{ObjectMeta: c.meta(spec.Name), Spec: *spec.Spec.DeepCopy()}
		deployment.Labels = spec.Label
		deployment.Spec.RevisionHistoryLimit = new(int32(1))
		template := &deployment.Spec.Template
		if template.Annotations, err = c.podAnnotations(template.Annotations); err != nil {
			return err
		}

		for _, container := range containers(&template.Spec) {
			// A server-side apply refuses a repeated name. The last one wins in a pod.
			container.Env = overlay(nil, container.Env, envName)
		}
		for i := range template.Spec.Containers {
			container := &template.Spec.Containers[i]
			container.Env = overlay(container.Env, []corev1.EnvVar{{Name: "OPERATOR_CONDITION_NAME", Value: c.bundle.CSV.Name}}, envName)
		}
		if s := c.servers[spec.Name]; s != nil && c.opts.Certs != NoCerts {
			// OpenShift's Secret has no CA, and a missing key keeps a pod from starting.
			mountCertificate(&template.Spec, s.secret, c.opts.Certs != OpenShift)
			if s.certDigest != "" {
				template.Annotations[certAnnotation] = s.certDigest
			}
		}
		images.replaceIn(template)
		if c.opts.Config != nil {
			configure(deployment, c.opts.Config.DeepCopy())
		}
		c.add(appsv1.SchemeGroupVersion.WithKind("Deployment"), deployment)
	}
	return images.checkAllUsed()
}

// podAnnotations returns the CSV's annotations, overlaid by the pod's own and
// then by those from which operators learn what to watch.
func (c *converter) podAnnotations(own map[string]string) (map[string]string, error) {
	annotations := map[string]string{}
	maps.Copy(annotations, c.bundle.CSV.Annotations)
	if len(c.bundle.Properties) > 0 {
		text, err := json.Marshal(c.bundle.allProperties())
		if err != nil {
			return nil, fmt.Errorf("encoding the bundle's properties: %w", err)
		}
		annotations[propertiesAnnotation] = string(text)
	}
	maps.Copy(annotations, own)
	annotations["olm.targetNamespaces"] = strings.Join(c.watched, ",")
	annotations["olm.operatorNamespace"] = c.opts.Namespace
	return annotations, nil
}
