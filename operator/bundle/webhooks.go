package bundle

import (
	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func (c *converter) addWebhooks() error {
	var namespaces *metav1.LabelSelector
	if len(c.watched) > 0 {
		namespaces = &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
			{Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpIn, Values: c.watched},
		}}
	}
	for _, w := range c.bundle.CSV.Spec.WebhookDefinitions {
		s := c.servers[w.DeploymentName]
		w.GenerateName = webhookName(w)
		w.ContainerPort = webhookPort(w).Port
		meta := metav1.ObjectMeta{Name: w.GenerateName, Annotations: s.caAnnotations}
		switch w.Type {
		case v1alpha1.ValidatingAdmissionWebhook:
			webhook := w.GetValidatingWebhook(c.opts.Namespace, namespaces, s.caBundle)
			webhook.ClientConfig.Service.Name = s.service
			config := &admissionv1.ValidatingWebhookConfiguration{ObjectMeta: meta}
			config.Webhooks = []admissionv1.ValidatingWebhook{webhook}
			c.add(admissionv1.SchemeGroupVersion.WithKind("ValidatingWebhookConfiguration"), config)
		case v1alpha1.MutatingAdmissionWebhook:
			webhook := w.GetMutatingWebhook(c.opts.Namespace, namespaces, s.caBundle)
			webhook.ClientConfig.Service.Name = s.service
			config := &admissionv1.MutatingWebhookConfiguration{ObjectMeta: meta}
			config.Webhooks = []admissionv1.MutatingWebhook{webhook}
			c.add(admissionv1.SchemeGroupVersion.WithKind("MutatingWebhookConfiguration"), config)
		}
	}
	return nil
}
