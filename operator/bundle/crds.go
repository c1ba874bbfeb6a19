package bundle

import (
	"cmp"
	"maps"
	"slices"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// controllerRuntimePort is where controller-runtime serves webhooks by default.
const controllerRuntimePort = 9443

func (c *converter) addCRDs() error {
	webhooks := c.bundle.webhooks()
	for _, shipped := range c.bundle.CRDs {
		// The schemas are large and stay as they are, so they are not copied.
		crd := *shipped
		crd.ObjectMeta = *shipped.ObjectMeta.DeepCopy()
		crd.Spec.Conversion = shipped.Spec.Conversion.DeepCopy()
		crd.Namespace = ""
		c.routeConversion(&crd, conversionWebhook(webhooks, crd.Name))

		object, err := crdManifest(&crd)
		if err != nil {
			return err
		}
		c.put(object)
	}
	return nil
}

// routeConversion points a CRD at whatever serves its conversion. The webhook may be nil.
func (c *converter) routeConversion(crd *apiextensionsv1.CustomResourceDefinition, w *v1alpha1.WebhookDescription) {
	undeclared := c.bundle.undeclaredConversion(crd)
	if w != nil {
		c.connectConversion(crd, w)
	}
	switch {
	case undeclared == nil:
	case w != nil:
		c.warnf("the CRD %s has a conversion webhook that the CSV does not declare; "+
			"the Deployment %s now serves it, a change that OLM does not make", crd.Name, w.DeploymentName)
	case c.bundle.object("Service", undeclared.Name) != nil:
		undeclared.Namespace = c.opts.Namespace
		c.warnf("the CRD %s converts through the bundle's Service %s, "+
			"which gets no certificate unless the CSV declares a ConversionWebhook", crd.Name, undeclared.Name)
	default:
		c.warnf("the CRD %s converts through the Service %s/%s, which nothing creates; "+
			"declare a ConversionWebhook in the CSV", crd.Name, undeclared.Namespace, undeclared.Name)
	}
}

func (c *converter) connectConversion(crd *apiextensionsv1.CustomResourceDefinition, w *v1alpha1.WebhookDescription) {
	s := c.servers[w.DeploymentName]
	crd.Spec.Conversion = &apiextensionsv1.CustomResourceConversion{
		Strategy: apiextensionsv1.WebhookConverter,
		Webhook: &apiextensionsv1.WebhookConversion{
			ConversionReviewVersions: w.AdmissionReviewVersions,
			ClientConfig: &apiextensionsv1.WebhookClientConfig{
				CABundle: s.caBundle,
				Service: &apiextensionsv1.ServiceReference{
					Namespace: c.opts.Namespace,
					Name:      s.service,
					Port:      new(webhookPort(*w).Port),
					Path:      cmp.Or(w.WebhookPath, new("/")),
				},
			},
		},
	}
	if c.opts.Certs == NoCerts {
		return
	}
	// An injector that the author's own deployment used would overwrite the CA.
	annotations := map[string]string{}
	maps.Copy(annotations, crd.Annotations)
	for _, stale := range []string{certManagerCAAnnotation, certManagerCAAnnotation + "-secret", openShiftCAAnnotation} {
		delete(annotations, stale)
	}
	maps.Copy(annotations, s.caAnnotations)
	crd.Annotations = annotations
}

func conversionWebhook(webhooks []v1alpha1.WebhookDescription, crd string) *v1alpha1.WebhookDescription {
	for i, w := range webhooks {
		if w.Type == v1alpha1.ConversionWebhook && slices.Contains(w.ConversionCRDs, crd) {
			return &webhooks[i]
		}
	}
	return nil
}

// undeclaredConversion returns the Service through which a CRD converts, if the
// CSV has no webhook for it.
func (b *Bundle) undeclaredConversion(crd *apiextensionsv1.CustomResourceDefinition) *apiextensionsv1.ServiceReference {
	conversion := crd.Spec.Conversion
	if conversion == nil || conversion.Strategy != apiextensionsv1.WebhookConverter {
		return nil
	}
	if conversion.Webhook == nil || conversion.Webhook.ClientConfig == nil {
		return nil
	}
	if conversionWebhook(b.CSV.Spec.WebhookDefinitions, crd.Name) != nil {
		return nil
	}
	return conversion.Webhook.ClientConfig.Service
}

// webhooks returns the CSV's webhooks, and one for each undeclared conversion
// whose server is beyond doubt.
func (b *Bundle) webhooks() []v1alpha1.WebhookDescription {
	all := slices.Clone(b.CSV.Spec.WebhookDefinitions)
	for _, crd := range b.CRDs {
		service := b.undeclaredConversion(crd)
		if service == nil {
			continue
		}
		candidates := b.conversionServers(service.Name)
		if len(candidates) != 1 {
			continue
		}
		all = append(all, v1alpha1.WebhookDescription{
			Type:                    v1alpha1.ConversionWebhook,
			ConversionCRDs:          []string{crd.Name},
			DeploymentName:          candidates[0].DeploymentName,
			ContainerPort:           candidates[0].ContainerPort,
			TargetPort:              candidates[0].TargetPort,
			WebhookPath:             service.Path,
			AdmissionReviewVersions: crd.Spec.Conversion.Webhook.ConversionReviewVersions,
		})
	}
	return all
}

// conversionServers returns the Deployments, each with a port, that a CRD may
// mean by a Service's name.
func (b *Bundle) conversionServers(service string) []v1alpha1.WebhookDescription {
	shipped := b.object("Service", service)
	definitions := b.CSV.Spec.WebhookDefinitions
	var declared, listening []v1alpha1.WebhookDescription
	for _, deployment := range b.strategy().DeploymentSpecs {
		template := &deployment.Spec.Template
		if shipped != nil && !selects(shipped, template.Labels) {
			continue
		}
		isServedHere := func(w v1alpha1.WebhookDescription) bool { return w.DeploymentName == deployment.Name }
		if i := slices.IndexFunc(definitions, isServedHere); i >= 0 {
			declared = append(declared, definitions[i])
		}
		if listensOn(&template.Spec, controllerRuntimePort) {
			listening = append(listening, v1alpha1.WebhookDescription{
				DeploymentName: deployment.Name,
				TargetPort:     new(intstr.FromInt32(controllerRuntimePort)),
			})
		}
	}
	// A server with a Service of its own and no declared webhook keeps its own certificate.
	if len(declared) > 0 || shipped != nil {
		return declared
	}
	return listening
}

func selects(service *unstructured.Unstructured, podLabels labels.Set) bool {
	selector, _, _ := unstructured.NestedStringMap(service.Object, "spec", "selector")
	return labels.SelectorFromSet(selector).Matches(podLabels)
}

func listensOn(pod *corev1.PodSpec, port int32) bool {
	return slices.ContainsFunc(pod.Containers, func(c corev1.Container) bool {
		return slices.ContainsFunc(c.Ports, func(p corev1.ContainerPort) bool { return p.ContainerPort == port })
	})
}
