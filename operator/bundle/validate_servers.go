package bundle

import (
	"slices"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
)

func (b *Bundle) checkWebhooks(csv place) {
	named := map[[2]string]bool{}
	converted := map[string]bool{}
	for i, w := range b.CSV.Spec.WebhookDefinitions {
		at := csv.field("spec.webhookdefinitions").index(i)
		b.checkDeploymentName(at, w.DeploymentName)
		at.field("generateName").checkName(webhookName(w), validation.IsDNS1123Subdomain)
		key := [2]string{string(w.Type), webhookName(w)}
		if named[key] {
			at.field("generateName").refusef("another %s is named %q too", w.Type, webhookName(w))
		}
		named[key] = true
		if len(w.AdmissionReviewVersions) == 0 {
			at.field("admissionReviewVersions").refusef("is required; most servers speak [v1]")
		}
		if w.WebhookPath != nil && *w.WebhookPath != "" && !strings.HasPrefix(*w.WebhookPath, "/") {
			at.field("webhookPath").refusef("%q must start with /", *w.WebhookPath)
		}

		switch w.Type {
		case v1alpha1.ValidatingAdmissionWebhook, v1alpha1.MutatingAdmissionWebhook:
			checkAdmissionWebhook(at, w)
		case v1alpha1.ConversionWebhook:
			b.checkConversionWebhook(at, w, converted)
		default:
			at.field("type").refusef("%q is not one of %s, %s and %s", w.Type,
				v1alpha1.ValidatingAdmissionWebhook, v1alpha1.MutatingAdmissionWebhook, v1alpha1.ConversionWebhook)
		}
	}
}

func (b *Bundle) checkDeploymentName(at place, name string) {
	if b.deployment(name) != nil {
		return
	}
	var names []string
	for _, d := range b.strategy().DeploymentSpecs {
		names = append(names, d.Name)
	}
	at.field("deploymentName").refusef("the CSV has no Deployment %q; it has %q", name, names)
}

func checkAdmissionWebhook(at place, w v1alpha1.WebhookDescription) {
	if name := webhookName(w); name != "" && strings.Count(name, ".") < 2 {
		at.field("generateName").refusef("the API server wants a name of three or more parts, such as %s.example.com", name)
	}
	if s := w.SideEffects; s == nil || *s != admissionv1.SideEffectClassNone && *s != admissionv1.SideEffectClassNoneOnDryRun {
		at.field("sideEffects").refusef("must be None or NoneOnDryRun")
	}
	if t := w.TimeoutSeconds; t != nil && (*t < 1 || *t > 30) {
		at.field("timeoutSeconds").refusef("must be from 1 to 30")
	}
	for i, rule := range w.Rules {
		at := at.field("rules").index(i)
		for _, group := range rule.APIGroups {
			if group == "*" || group == "olm.operatorframework.io" {
				at.field("apiGroups").refusef("OLM allows no webhook on the API group %q; name the groups that it needs", group)
			}
		}
		for _, resource := range rule.Resources {
			if slices.Contains(rule.APIGroups, admissionv1.GroupName) && (resource == "*" || strings.Contains(strings.ToLower(resource), "webhookconfiguration")) {
				at.field("resources").refusef("OLM allows no webhook on %q in %s", resource, admissionv1.GroupName)
			}
		}
	}
}

func (b *Bundle) checkConversionWebhook(at place, w v1alpha1.WebhookDescription, converted map[string]bool) {
	if modes := b.supportedModes(); len(modes) > 0 && !slices.Equal(modes, []installMode{allNamespaces}) {
		at.errorf("OLM allows a conversion webhook only if AllNamespaces is the one supported install mode; the CSV supports %s", joinModes(modes))
	}
	if len(w.ConversionCRDs) == 0 {
		at.field("conversionCRDs").warnf("names no CRD, so the webhook is never called")
	}
	for i, name := range w.ConversionCRDs {
		at := at.field("conversionCRDs").index(i)
		if !b.owns(name) {
			at.refusef("%s is not in spec.customresourcedefinitions.owned", name)
		} else if converted[name] {
			at.refusef("%s already has a conversion webhook", name)
		}
		converted[name] = true
	}
}

func (b *Bundle) checkAPIServices(csv place) {
	first := map[string]v1alpha1.APIServiceDescription{}
	for i, api := range b.CSV.Spec.APIServiceDefinitions.Owned {
		at := csv.field("spec.apiservicedefinitions.owned").index(i)
		b.checkDeploymentName(at, api.DeploymentName)
		at.field("group").checkName(api.Group, validation.IsDNS1123Subdomain)
		at.field("version").checkName(api.Version, validation.IsDNS1035Label)
		if other, ok := first[api.GetName()]; !ok {
			first[api.GetName()] = api
		} else if other.DeploymentName != api.DeploymentName || servicePort(other.ContainerPort) != servicePort(api.ContainerPort) {
			at.refusef("%s and %s share the APIService %s, so they need the same deploymentName and containerPort", other.Kind, api.Kind, api.GetName())
		}
	}
}

// checkPorts checks that each generated Service can route its ports.
func (b *Bundle) checkPorts(csv place) {
	type route struct {
		deployment string
		port       int32
	}
	targets := map[route]intstr.IntOrString{}
	check := func(at place, deployment string, port corev1.ServicePort) {
		if len(validation.IsValidPortNum(int(port.Port))) > 0 {
			at.field("containerPort").refusef("%d is not a port", port.Port)
		}
		key := route{deployment, port.Port}
		if other, ok := targets[key]; ok && other != port.TargetPort {
			at.refusef("port %d of %s leads to both %s and %s; give each target a containerPort of its own", port.Port, deployment, &other, &port.TargetPort)
		}
		targets[key] = port.TargetPort
		b.checkTargetPort(at.field("targetPort"), deployment, port)
	}
	for i, w := range b.CSV.Spec.WebhookDefinitions {
		check(csv.field("spec.webhookdefinitions").index(i), w.DeploymentName, webhookPort(w))
	}
	for i, api := range b.CSV.Spec.APIServiceDefinitions.Owned {
		check(csv.field("spec.apiservicedefinitions.owned").index(i), api.DeploymentName, servicePort(api.ContainerPort))
	}
}

func (b *Bundle) checkTargetPort(at place, deployment string, port corev1.ServicePort) {
	named := func(c *corev1.Container) bool { return hasPort(c, port.TargetPort.StrVal) }
	switch target, d := port.TargetPort, b.deployment(deployment); {
	case target.Type == intstr.Int:
		if target.IntVal != port.Port && len(validation.IsValidPortNum(target.IntValue())) > 0 {
			at.refusef("%d is not a port", target.IntVal)
		}
	case target.IntValue() != 0:
		at.refusef("%q in quotes is the name of a port; remove the quotes", target.StrVal)
	case d != nil && !slices.ContainsFunc(containers(&d.Spec.Template.Spec), named):
		at.errorf("no container of %s has a port named %q", deployment, target.StrVal)
	}
}
