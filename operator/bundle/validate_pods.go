package bundle

import (
	"cmp"
	"maps"
	"path"
	"slices"

	"github.com/distribution/reference"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"
)

func (b *Bundle) checkDeployments(csv place) {
	list := csv.field("spec.install.spec.deployments")
	deployments := b.strategy().DeploymentSpecs
	if len(deployments) == 0 {
		list.warnf("there is no Deployment, so no operator will run")
	}
	for i, d := range deployments {
		at := list.index(i)
		at.field("name").checkName(d.Name, validation.IsDNS1123Subdomain)
		if b.deployment(d.Name) != &deployments[i] {
			at.field("name").refusef("another Deployment is named %q too", d.Name)
		}
		checkSelector(at.field("spec.selector"), d)
		checkMeta(at.field("spec.template.metadata"), d.Spec.Template.Labels, d.Spec.Template.Annotations)
		checkLabels(at.field("label"), d.Label)
		if replicas := ptr.Deref(d.Spec.Replicas, 0); replicas < 0 {
			at.field("spec.replicas").errorf("must not be negative")
		}
		check := podCheck{bundle: b, pod: &deployments[i].Spec.Template.Spec, at: at.field("spec.template.spec")}
		if _, serves := b.servers()[d.Name]; serves {
			check.certSecret = b.serverNames(d.Name).secret
		}
		check.run()
	}
}

func checkSelector(at place, d v1alpha1.StrategyDeploymentSpec) {
	selector, err := metav1.LabelSelectorAsSelector(d.Spec.Selector)
	switch {
	case err != nil:
		at.refusef("%v", err)
	case d.Spec.Selector == nil || selector.Empty():
		at.refusef("is required, and must match the labels of the pod template")
	case !selector.Matches(labels.Set(d.Spec.Template.Labels)):
		at.refusef("%q does not match the labels of the pod template, %q", selector, labels.Set(d.Spec.Template.Labels))
	}
}

// podCheck finds what keeps a Deployment's pod from being created or started.
type podCheck struct {
	bundle *Bundle
	pod    *corev1.PodSpec
	at     place
	// certSecret names the Secret of a pod that is given a serving certificate.
	certSecret string
}

func (c podCheck) run() {
	c.account()
	if policy := c.pod.RestartPolicy; policy != "" && policy != corev1.RestartPolicyAlways {
		c.at.field("restartPolicy").errorf("is %q, but a Deployment allows only Always", policy)
	}
	c.priorityClass()
	c.containers()
	c.volumes()
}

func (c podCheck) account() {
	account := podAccount(c.pod)
	if account != defaultAccount && !c.bundle.createsAccount(account) {
		c.at.field("serviceAccountName").errorf("nothing creates the service account %q, so the pod is never created; "+
			"give it an entry in spec.install.spec.permissions, or add a ServiceAccount to the bundle", account)
	}
}

func (c podCheck) priorityClass() {
	class := c.pod.PriorityClassName
	isBuiltIn := class == "system-cluster-critical" || class == "system-node-critical"
	if class != "" && !isBuiltIn {
		c.needs(c.at.field("priorityClassName"), "PriorityClass", class, nil)
	}
}

func (c podCheck) containers() {
	if len(c.pod.Containers) == 0 {
		c.at.field("containers").refusef("a pod needs a container")
	}
	names := map[string]bool{}
	for i, container := range containers(c.pod) {
		at := c.at.field("containers").index(i)
		if initIndex := i - len(c.pod.Containers); initIndex >= 0 {
			at = c.at.field("initContainers").index(initIndex)
		}
		at.field("name").checkName(container.Name, validation.IsDNS1123Label)
		if names[container.Name] {
			at.field("name").refusef("another container is named %q too", container.Name)
		}
		names[container.Name] = true
		c.container(at, container)
	}
}

func (c podCheck) container(at place, container *corev1.Container) {
	checkImage(at.field("image"), container.Image)
	checkOneOf(at.field("imagePullPolicy"), container.ImagePullPolicy, "Always", "IfNotPresent", "Never")
	checkContainerPorts(at.field("ports"), container.Ports)
	c.mounts(at.field("volumeMounts"), container.VolumeMounts)
	c.environment(at, container)
	checkProbe(at.field("livenessProbe"), container, container.LivenessProbe)
	checkProbe(at.field("readinessProbe"), container, container.ReadinessProbe)
	checkProbe(at.field("startupProbe"), container, container.StartupProbe)
	checkRequests(at.field("resources.requests"), container.Resources)
	if runsAsForbiddenRoot(c.pod.SecurityContext, container.SecurityContext) {
		at.field("securityContext").errorf("runAsUser is 0 under runAsNonRoot, so the container is never started")
	}
}

func checkImage(at place, image string) {
	if image == "" {
		at.refusef("is required")
		return
	}
	if _, err := reference.ParseNormalizedNamed(image); err != nil {
		at.errorf("%q is not an image name: %v", image, err)
	}
}

func checkContainerPorts(list place, ports []corev1.ContainerPort) {
	for i, port := range ports {
		at := list.index(i)
		checkPort(at.field("containerPort"), port.ContainerPort)
		checkOneOf(at.field("protocol"), port.Protocol, "TCP", "UDP", "SCTP")
		if port.Name == "" {
			continue
		}
		at.field("name").checkValue(port.Name, validation.IsValidPortName)
		if slices.ContainsFunc(ports[:i], func(other corev1.ContainerPort) bool { return other.Name == port.Name }) {
			at.field("name").errorf("another port is named %q too", port.Name)
		}
	}
}

func checkRequests(at place, resources corev1.ResourceRequirements) {
	for _, name := range slices.Sorted(maps.Keys(resources.Requests)) {
		request := resources.Requests[name]
		if limit, ok := resources.Limits[name]; ok && request.Cmp(limit) > 0 {
			at.key(string(name)).errorf("%s is more than the limit of %s", &request, &limit)
		}
	}
}

func (c podCheck) mounts(list place, mounts []corev1.VolumeMount) {
	paths := map[string]bool{}
	for i, mount := range mounts {
		at := list.index(i)
		declared := slices.ContainsFunc(c.pod.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })
		generated := c.certSecret != "" && isCertVolume(mount.Name)
		if !declared && !generated {
			at.field("name").errorf("the pod has no volume %q", mount.Name)
		}
		mountPath := path.Clean(mount.MountPath)
		if paths[mountPath] {
			at.field("mountPath").errorf("%s is mounted twice", mount.MountPath)
		}
		paths[mountPath] = true
	}
}

func (c podCheck) environment(at place, container *corev1.Container) {
	for i, env := range container.Env {
		at.field("env").index(i).field("name").checkValue(env.Name, validation.IsRelaxedEnvVarName)
		at := at.field("env").index(i).field("valueFrom")
		switch from := env.ValueFrom; {
		case from == nil:
		case env.Value != "":
			at.errorf("cannot go with a value; keep one")
		case from.SecretKeyRef != nil:
			ref := from.SecretKeyRef
			c.needsKey(at.field("secretKeyRef"), "Secret", ref.Name, ref.Key, ref.Optional)
		case from.ConfigMapKeyRef != nil:
			ref := from.ConfigMapKeyRef
			c.needsKey(at.field("configMapKeyRef"), "ConfigMap", ref.Name, ref.Key, ref.Optional)
		}
	}
	for i, from := range container.EnvFrom {
		at := at.field("envFrom").index(i)
		if ref := from.SecretRef; ref != nil {
			c.needs(at.field("secretRef"), "Secret", ref.Name, ref.Optional)
		}
		if ref := from.ConfigMapRef; ref != nil {
			c.needs(at.field("configMapRef"), "ConfigMap", ref.Name, ref.Optional)
		}
	}
}

func (c podCheck) volumes() {
	replaced := displacedVolumes(c.pod)
	for i, volume := range c.pod.Volumes {
		at := c.at.field("volumes").index(i)
		at.field("name").checkValue(volume.Name, validation.IsDNS1123Label)
		if slices.ContainsFunc(c.pod.Volumes[:i], func(other corev1.Volume) bool { return other.Name == volume.Name }) {
			at.field("name").errorf("another volume is named %q too", volume.Name)
		}
		switch {
		case c.certSecret != "" && (replaced[volume.Name] != "" || isCertVolume(volume.Name)):
			// The serving certificate takes its place.
		case volume.Secret != nil:
			c.needs(at.field("secret"), "Secret", volume.Secret.SecretName, volume.Secret.Optional)
		case volume.ConfigMap != nil:
			c.needs(at.field("configMap"), "ConfigMap", volume.ConfigMap.Name, volume.ConfigMap.Optional)
		case volume.PersistentVolumeClaim != nil:
			c.needs(at.field("persistentVolumeClaim"), "PersistentVolumeClaim", volume.PersistentVolumeClaim.ClaimName, nil)
		case volume.Projected != nil:
			c.projections(at.field("projected.sources"), volume.Projected.Sources)
		}
	}
}

func (c podCheck) projections(list place, sources []corev1.VolumeProjection) {
	for i, source := range sources {
		if ref := source.Secret; ref != nil {
			c.needs(list.index(i), "Secret", ref.Name, ref.Optional)
		}
		if ref := source.ConfigMap; ref != nil {
			c.needs(list.index(i), "ConfigMap", ref.Name, ref.Optional)
		}
	}
}

// needs only warns, since many operators leave credentials to their users.
func (c podCheck) needs(at place, kind, name string, optional *bool) {
	isServingCert := kind == "Secret" && name == c.certSecret
	isRootCA := kind == "ConfigMap" && name == "kube-root-ca.crt"
	if ptr.Deref(optional, false) || isServingCert || isRootCA || c.bundle.object(kind, name) != nil {
		return
	}
	at.warnf("the bundle has no %s %q; the pod waits until something creates it", kind, name)
}

func (c podCheck) needsKey(at place, kind, name, key string, optional *bool) {
	c.needs(at, kind, name, optional)
	object := c.bundle.object(kind, name)
	if object == nil || ptr.Deref(optional, false) {
		return
	}
	for _, field := range []string{"data", "stringData", "binaryData"} {
		if _, found, _ := unstructured.NestedFieldNoCopy(object.Object, field, key); found {
			return
		}
	}
	at.field("key").warnf("the bundle's %s %q has no key %q; the pod waits until something adds it", kind, name, key)
}

func checkProbe(at place, container *corev1.Container, probe *corev1.Probe) {
	switch {
	case probe == nil:
	case probe.HTTPGet != nil:
		checkProbePort(at.field("httpGet.port"), container, probe.HTTPGet.Port)
	case probe.TCPSocket != nil:
		checkProbePort(at.field("tcpSocket.port"), container, probe.TCPSocket.Port)
	}
}

func checkProbePort(at place, container *corev1.Container, port intstr.IntOrString) {
	if port.Type == intstr.String && !hasPort(container, port.StrVal) {
		at.errorf("the container has no port named %q, so the probe never passes", port.StrVal)
	}
}

func hasPort(container *corev1.Container, name string) bool {
	return slices.ContainsFunc(container.Ports, func(p corev1.ContainerPort) bool { return p.Name == name })
}

func runsAsForbiddenRoot(pod *corev1.PodSecurityContext, container *corev1.SecurityContext) bool {
	pod = cmp.Or(pod, &corev1.PodSecurityContext{})
	container = cmp.Or(container, &corev1.SecurityContext{})
	nonRoot := cmp.Or(container.RunAsNonRoot, pod.RunAsNonRoot)
	user := cmp.Or(container.RunAsUser, pod.RunAsUser)
	return ptr.Deref(nonRoot, false) && user != nil && *user == 0
}
