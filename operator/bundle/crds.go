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
		crd.ObjectMeta, crd.Spec.Conversion = *shipped.ObjectMeta.DeepCopy(), shipped.Spec.Conversion.DeepCopy()
		crd.Namespace = ""

		named := c.bundle.undeclaredConversion(&crd)
		switch w := conversionWebhook(webhooks, crd.Name); {
		case w != nil:
			c.connectConversion(&crd, w)
			if named != nil {
				c.warnf("the CRD %s has a conversion webhook that the CSV does not declare; the Deployment %s now serves it, a change that OLM does not make", crd.Name, w.DeploymentName)
			}
		case named != nil && c.bundle.object("Service", named.Name) != nil:
			named.Namespace = c.opts.Namespace
			c.warnf("the CRD %s converts through the bundle's Service %s, which gets no certificate unless the CSV declares a ConversionWebhook", crd.Name, named.Name)
		case named != nil:
			c.warnf("the CRD %s converts through the Service %s/%s, which nothing creates; declare a ConversionWebhook in the CSV", crd.Name, named.Namespace, named.Name)
		}
		object, err := crdManifest(&crd)
		if err != nil {
			return err
		}
		c.put(object)
	}
	return nil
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
					Namespace: c.opts.Namespace, Name: s.service, Port: new(webhookPort(*w).Port), Path: cmp.Or(w.WebhookPath, new("/")),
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
	if conversion == nil || conversion.Strategy != apiextensionsv1.WebhookConverter || conversion.Webhook == nil ||
		conversion.Webhook.ClientConfig == nil || conversionWebhook(b.CSV.Spec.WebhookDefinitions, crd.Name) != nil {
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
		if found := b.conversionServers(service.Name); len(found) == 1 {
			all = append(all, v1alpha1.WebhookDescription{
				Type: v1alpha1.ConversionWebhook, ConversionCRDs: []string{crd.Name},
				DeploymentName: found[0].DeploymentName, ContainerPort: found[0].ContainerPort, TargetPort: found[0].TargetPort,
				WebhookPath: service.Path, AdmissionReviewVersions: crd.Spec.Conversion.Webhook.ConversionReviewVersions,
			})
		}
	}
	return all
}

// conversionServers returns the Deployments, each with a port, that a CRD may
// mean by a Service's name.
func (b *Bundle) conversionServers(service string) []v1alpha1.WebhookDescription {
	shipped := b.object("Service", service)
	var declared, listening []v1alpha1.WebhookDescription
	for _, d := range b.strategy().DeploymentSpecs {
		if shipped != nil {
			selector, _, _ := unstructured.NestedStringMap(shipped.Object, "spec", "selector")
			if !labels.SelectorFromSet(selector).Matches(labels.Set(d.Spec.Template.Labels)) {
				continue
			}
		}
		definitions := b.CSV.Spec.WebhookDefinitions
		if i := slices.IndexFunc(definitions, func(w v1alpha1.WebhookDescription) bool { return w.DeploymentName == d.Name }); i >= 0 {
			declared = append(declared, definitions[i])
		}
		if listensOn(&d.Spec.Template.Spec, controllerRuntimePort) {
			listening = append(listening, v1alpha1.WebhookDescription{DeploymentName: d.Name, TargetPort: new(intstr.FromInt32(controllerRuntimePort))})
		}
	}
	// A server with a Service of its own and no declared webhook keeps its own certificate.
	if len(declared) > 0 || shipped != nil {
		return declared
	}
	return listening
}

func listensOn(pod *corev1.PodSpec, port int32) bool {
	return slices.ContainsFunc(pod.Containers, func(c corev1.Container) bool {
		return slices.ContainsFunc(c.Ports, func(p corev1.ContainerPort) bool { return p.ContainerPort == port })
	})
}
