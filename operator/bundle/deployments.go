package bundle

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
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
		deployment, err := c.newDeployment(spec)
		if err != nil {
			return err
		}
		images.replaceIn(&deployment.Spec.Template)
		if c.opts.Config != nil {
			configure(deployment, c.opts.Config.DeepCopy())
		}
		c.add(appsv1.SchemeGroupVersion.WithKind("Deployment"), deployment)
	}
	return images.checkAllUsed()
}

// newDeployment returns the Deployment that OLM makes of an entry of the CSV.
func (c *converter) newDeployment(spec v1alpha1.StrategyDeploymentSpec) (*appsv1.Deployment, error) {
	annotations, err := c.podAnnotations(spec.Spec.Template.Annotations)
	if err != nil {
		return nil, err
	}
	deployment := &appsv1.Deployment{ObjectMeta: c.meta(spec.Name), Spec: *spec.Spec.DeepCopy()}
	deployment.Labels = spec.Label
	deployment.Spec.RevisionHistoryLimit = new(int32(1))
	template := &deployment.Spec.Template
	template.Annotations = annotations
	c.setEnvironment(&template.Spec)

	if s := c.servers[spec.Name]; s != nil && c.opts.Certs != NoCerts {
		// OpenShift's Secret has no CA, and a missing key keeps a pod from starting.
		withCA := c.opts.Certs != OpenShift
		mountCertificate(&template.Spec, s.secret, withCA)
		if s.certDigest != "" {
			template.Annotations[certAnnotation] = s.certDigest
		}
	}
	return deployment, nil
}

func (c *converter) setEnvironment(pod *corev1.PodSpec) {
	for _, container := range containers(pod) {
		// A server-side apply refuses a repeated name. The last one wins in a pod.
		container.Env = overlay(nil, container.Env, envName)
	}
	fromOLM := []corev1.EnvVar{{Name: "OPERATOR_CONDITION_NAME", Value: c.bundle.CSV.Name}}
	for i := range pod.Containers {
		container := &pod.Containers[i]
		container.Env = overlay(container.Env, fromOLM, envName)
	}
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
