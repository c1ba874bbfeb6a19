package bundle

import (
	"slices"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"
)

func (b *Bundle) checkWebhooks(csv place) {
	named := map[objectKey]bool{}
	converted := map[string]bool{}
	for i, w := range b.CSV.Spec.WebhookDefinitions {
		at := csv.field("spec.webhookdefinitions").index(i)
		b.checkDeploymentName(at, w.DeploymentName)
		key := objectKey{kind: string(w.Type), name: webhookName(w)}
		at.field("generateName").checkName(key.name, validation.IsDNS1123Subdomain)
		if named[key] {
			at.field("generateName").refusef("another %s is named %q too", w.Type, key.name)
		}
		named[key] = true
		if len(w.AdmissionReviewVersions) == 0 {
			at.field("admissionReviewVersions").refusef("is required; most servers speak [v1]")
		}
		if path := ptr.Deref(w.WebhookPath, ""); path != "" && !strings.HasPrefix(path, "/") {
			at.field("webhookPath").refusef("%q must start with /", path)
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
	sideEffects := ptr.Deref(w.SideEffects, admissionv1.SideEffectClassUnknown)
	if sideEffects != admissionv1.SideEffectClassNone && sideEffects != admissionv1.SideEffectClassNoneOnDryRun {
		at.field("sideEffects").refusef("must be None or NoneOnDryRun")
	}
	if timeout := w.TimeoutSeconds; timeout != nil && (*timeout < 1 || *timeout > 30) {
		at.field("timeoutSeconds").refusef("must be from 1 to 30")
	}
	checkOneOf(at.field("failurePolicy"), ptr.Deref(w.FailurePolicy, ""), "Fail", "Ignore")
	checkOneOf(at.field("matchPolicy"), ptr.Deref(w.MatchPolicy, ""), "Exact", "Equivalent")
	checkOneOf(at.field("reinvocationPolicy"), ptr.Deref(w.ReinvocationPolicy, ""), "Never", "IfNeeded")
	for i, rule := range w.Rules {
		checkWebhookRule(at.field("rules").index(i), rule)
	}
}

// checkWebhookRule also refuses the rules with which a webhook could lock OLM out.
func checkWebhookRule(at place, rule admissionv1.RuleWithOperations) {
	if min(len(rule.Operations), len(rule.APIGroups), len(rule.APIVersions), len(rule.Resources)) == 0 {
		at.errorf("a rule needs operations, apiGroups, apiVersions and resources")
	}
	for i, operation := range rule.Operations {
		checkOneOf(at.field("operations").index(i), operation, "CREATE", "UPDATE", "DELETE", "CONNECT", "*")
	}
	for _, group := range rule.APIGroups {
		if group == "*" || group == "olm.operatorframework.io" {
			at.field("apiGroups").refusef("OLM allows no webhook on the API group %q; name the groups that it needs", group)
		}
	}
	if !slices.Contains(rule.APIGroups, admissionv1.GroupName) {
		return
	}
	for _, resource := range rule.Resources {
		if resource == "*" || strings.Contains(strings.ToLower(resource), "webhookconfiguration") {
			at.field("resources").refusef("OLM allows no webhook on %q in %s", resource, admissionv1.GroupName)
		}
	}
}

func (b *Bundle) checkConversionWebhook(at place, w v1alpha1.WebhookDescription, converted map[string]bool) {
	if modes := b.supportedModes(); len(modes) > 0 && !slices.Equal(modes, []installMode{allNamespaces}) {
		at.errorf("OLM allows a conversion webhook only if AllNamespaces is the one supported install mode; "+
			"the CSV supports %s", joinModes(modes))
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
		other, shared := first[api.GetName()]
		if !shared {
			first[api.GetName()] = api
			continue
		}
		samePort := servicePort(other.ContainerPort) == servicePort(api.ContainerPort)
		if other.DeploymentName != api.DeploymentName || !samePort {
			at.refusef("%s and %s share the APIService %s, so they need the same deploymentName and containerPort",
				other.Kind, api.Kind, api.GetName())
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
			at.refusef("port %d of %s leads to both %s and %s; give each target a containerPort of its own",
				port.Port, deployment, &other, &port.TargetPort)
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
	target := port.TargetPort
	spec := b.deployment(deployment)
	hasTarget := func(c *corev1.Container) bool { return hasPort(c, target.StrVal) }
	switch {
	case target.Type == intstr.Int:
		if target.IntVal != port.Port && len(validation.IsValidPortNum(target.IntValue())) > 0 {
			at.refusef("%d is not a port", target.IntVal)
		}
	case target.IntValue() != 0:
		at.refusef("%q in quotes is the name of a port; remove the quotes", target.StrVal)
	case spec != nil && !slices.ContainsFunc(containers(&spec.Spec.Template.Spec), hasTarget):
		at.errorf("no container of %s has a port named %q", deployment, target.StrVal)
	}
}
