package bundle

import (
	"cmp"
	"encoding/base64"
	"maps"
	"slices"
	"strconv"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// server is a Deployment that the API server calls, for webhooks or APIServices.
type server struct {
	serverNames
	// caBundle is set when the CA is known already, and caAnnotations when a
	// controller in the cluster is to inject it.
	caBundle      []byte
	caAnnotations map[string]string
	// certDigest changes with a self-signed certificate.
	certDigest string
}

// servers returns the Service ports of each Deployment that needs a Service.
func (b *Bundle) servers() map[string][]corev1.ServicePort {
	ports := map[string][]corev1.ServicePort{}
	for _, w := range b.webhooks() {
		ports[w.DeploymentName] = append(ports[w.DeploymentName], webhookPort(w))
	}
	for _, api := range b.CSV.Spec.APIServiceDefinitions.Owned {
		ports[api.DeploymentName] = append(ports[api.DeploymentName], servicePort(api.ContainerPort))
	}
	for name, list := range ports {
		slices.SortFunc(list, func(a, b corev1.ServicePort) int { return cmp.Compare(a.Port, b.Port) })
		ports[name] = slices.Compact(list)
	}
	return ports
}

func servicePort(port int32) corev1.ServicePort {
	port = cmp.Or(port, 443)
	return corev1.ServicePort{Name: strconv.Itoa(int(port)), Port: port, TargetPort: intstr.FromInt32(port)}
}

func webhookPort(w v1alpha1.WebhookDescription) corev1.ServicePort {
	port := servicePort(w.ContainerPort)
	// OLM copies a target of 0 or "", for which the API server takes the port itself.
	if target := w.TargetPort; target != nil && (target.IntVal != 0 || target.StrVal != "") {
		port.TargetPort = *w.TargetPort
	}
	return port
}

func (c *converter) addServers() error {
	ports := c.bundle.servers()
	c.servers = map[string]*server{}
	for _, name := range slices.Sorted(maps.Keys(ports)) {
		s := &server{serverNames: c.bundle.serverNames(name)}
		c.servers[name] = s
		deployment := c.bundle.deployment(name)

		c.addService(s, deployment, ports[name])
		if c.bundle.servesAPI(name) || c.opts.Certs != NoCerts {
			c.addServerRoles(s, &deployment.Spec.Template.Spec)
		}
		if err := c.addCertificate(s); err != nil {
			return err
		}
	}
	return nil
}

func (c *converter) addService(s *server, deployment *v1alpha1.StrategyDeploymentSpec, ports []corev1.ServicePort) {
	selector := deployment.Spec.Selector.MatchLabels
	if len(selector) == 0 {
		selector = deployment.Spec.Template.Labels
	}
	service := &corev1.Service{
		ObjectMeta: c.meta(s.service),
		Spec:       corev1.ServiceSpec{Ports: ports, Selector: selector},
	}
	if c.opts.Certs == OpenShift {
		metav1.SetMetaDataAnnotation(&service.ObjectMeta, openShiftSecretAnnotation, s.secret)
	}
	if c.bundle.object("Service", s.service) != nil {
		c.warnf("the bundle's Service %s is replaced by the one that is generated for the Deployment %s",
			s.service, deployment.Name)
	}
	c.add(corev1.SchemeGroupVersion.WithKind("Service"), service)
}

func (b *Bundle) servesAPI(deployment string) bool {
	return slices.ContainsFunc(b.CSV.Spec.APIServiceDefinitions.Owned, func(api v1alpha1.APIServiceDescription) bool {
		return api.DeploymentName == deployment
	})
}

func (c *converter) addAPIServices() error {
	for _, api := range c.bundle.CSV.Spec.APIServiceDefinitions.Owned {
		s := c.servers[api.DeploymentName]
		spec := map[string]any{
			"group":                api.Group,
			"version":              api.Version,
			"groupPriorityMinimum": int64(2000),
			"versionPriority":      int64(15),
			"service": map[string]any{
				"namespace": c.opts.Namespace,
				"name":      s.service,
				"port":      int64(servicePort(api.ContainerPort).Port),
			},
		}
		if s.caBundle != nil {
			spec["caBundle"] = base64.StdEncoding.EncodeToString(s.caBundle)
		}
		object := untyped("apiregistration.k8s.io/v1", "APIService", metav1.ObjectMeta{Name: api.GetName()}, spec)
		object.SetAnnotations(s.caAnnotations)
		c.put(object)
	}
	return nil
}

// untyped makes an object of a kind whose Go type is not worth its module.
func untyped(apiVersion, kind string, meta metav1.ObjectMeta, spec map[string]any) *unstructured.Unstructured {
	object := &unstructured.Unstructured{Object: map[string]any{"apiVersion": apiVersion, "kind": kind, "spec": spec}}
	object.SetName(meta.Name)
	object.SetNamespace(meta.Namespace)
	return object
}
