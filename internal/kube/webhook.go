package kube

import (
	"context"
	"fmt"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func (c *Client) inspectCRD(ctx context.Context, crd *apiextensionsv1.CustomResourceDefinition) (State, error) {
	established := false
	for _, condition := range crd.Status.Conditions {
		switch {
		case condition.Type == apiextensionsv1.NamesAccepted && condition.Status == apiextensionsv1.ConditionFalse:
			return State{Reason: "its names were refused: " + condition.Message, Permanent: true}, nil
		case condition.Type == apiextensionsv1.Established:
			established = condition.Status == apiextensionsv1.ConditionTrue
		}
	}
	if !established {
		return State{Reason: "CRD " + crd.Name + " is not established"}, nil
	}
	conversion := crd.Spec.Conversion
	if conversion == nil || conversion.Webhook == nil {
		return State{Ready: true}, nil
	}
	config := conversion.Webhook.ClientConfig
	if config == nil || config.Service == nil {
		return State{Ready: true}, nil
	}
	return c.probeWebhook(ctx, "the conversion webhook", admissionv1.ServiceReference(*config.Service), config.CABundle)
}

// webhookConfiguration is what validating and mutating configurations share.
type webhookConfiguration struct {
	Webhooks []struct {
		Name         string                          `json:"name"`
		ClientConfig admissionv1.WebhookClientConfig `json:"clientConfig"`
	} `json:"webhooks"`
}

func (c *Client) inspectWebhooks(ctx context.Context, config *webhookConfiguration) (State, error) {
	for _, hook := range config.Webhooks {
		if hook.ClientConfig.Service == nil {
			continue
		}
		state, err := c.probeWebhook(ctx, "webhook "+hook.Name, *hook.ClientConfig.Service, hook.ClientConfig.CABundle)
		if err != nil {
			return State{}, err
		}
		if !state.Ready {
			return state, nil
		}
	}
	return State{Ready: true}, nil
}

// probeWebhook asks through the API server's proxy whether anything listens.
// A pod is often ready well before its webhook server is.
func (c *Client) probeWebhook(
	ctx context.Context, what string, target admissionv1.ServiceReference, caBundle []byte,
) (State, error) {
	ref := Ref{"v1", "Service", target.Namespace, target.Name}
	service, err := GetAs[corev1.Service](ctx, c, ref)
	if IsAbsent(err) {
		return State{Reason: fmt.Sprintf("%s calls %s, which does not exist", what, ref)}, nil
	}
	if err != nil {
		return State{}, err
	}
	if len(caBundle) == 0 {
		return State{Reason: what + " has no CA bundle: nothing has injected one"}, nil
	}
	port := int32(443)
	if target.Port != nil {
		port = *target.Port
	}
	err = c.rest.Get().AbsPath("/api/v1").Namespace(ref.Namespace).Resource("services").
		Name(fmt.Sprintf("https:%s:%d", ref.Name, port)).SubResource("proxy").
		Timeout(5 * time.Second).MaxRetries(0).Do(ctx).Error()
	if answered(err) {
		return State{Ready: true}, nil
	}
	state := State{Reason: fmt.Sprintf("%s does not answer at %s: %v", what, ref, err)}
	if len(service.Spec.Selector) > 0 {
		pods, _ := c.selectPods(ctx, ref.Namespace, &metav1.LabelSelector{MatchLabels: service.Spec.Selector})
		for _, pod := range pods {
			state.Suspects = append(state.Suspects, PodRef(pod))
		}
	}
	return state, nil
}

// answered tells any reply by the webhook, even a demand for a client
// certificate, from the proxy's failure to get one.
func answered(err error) bool {
	if err == nil || strings.Contains(err.Error(), "remote error: tls") {
		return true
	}
	_, replied := err.(apierrors.APIStatus)
	return replied && !apierrors.IsServiceUnavailable(err) && !apierrors.IsTimeout(err)
}
