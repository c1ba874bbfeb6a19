package bundle_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kreg-dev/kreg/internal/kube/kubeyaml"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/operator/bundle"
)

func render(t *testing.T, result *bundle.Result) string {
	t.Helper()
	var out bytes.Buffer
	expect.OK(t, kubeyaml.Write(&out, result.Objects))
	return out.String()
}

func TestGolden(t *testing.T) {
	apiService := inSpec("apiservicedefinitions: {owned: [{name: dials, group: metrics.example.com, version: v1, kind: Dial, deploymentName: widgets, containerPort: 8443}]}")
	mutating := webhook("{type: MutatingAdmissionWebhook, generateName: mwidget.example.com-, deploymentName: widgets, targetPort: 9443, " +
		"admissionReviewVersions: [v1], sideEffects: None, reinvocationPolicy: IfNeeded}")
	for name, tc := range map[string]struct {
		opts  bundle.Options
		edits []edit
	}{
		"all-namespaces-cert-manager": {bundle.Options{Certs: bundle.CertManager}, []edit{conversionWebhook, apiService, mutating}},
		"single-namespace-openshift":  {bundle.Options{Certs: bundle.OpenShift, TargetNamespaces: []string{"apps"}}, nil},
		"own-namespace-no-certs":      {bundle.Options{Certs: bundle.NoCerts}, []edit{without("AllNamespaces")}},
	} {
		t.Run(name, func(t *testing.T) {
			got, file := render(t, convert(t, tc.opts, tc.edits...)), filepath.Join("testdata", "golden", name+".yaml")
			if os.Getenv("KREG_UPDATE_GOLDEN") != "" {
				expect.OK(t, os.WriteFile(file, []byte(got), 0o644))
			}
			want, err := os.ReadFile(file)
			expect.OK(t, err)
			expect.Equal(t, "the output", got, string(want))
		})
	}
}

func TestInstallModes(t *testing.T) {
	for name, tc := range map[string]struct {
		unsupported, targets []string
		watched, roles, err  string
	}{
		"default is all":   {},
		"default is own":   {unsupported: []string{"AllNamespaces"}, watched: "op", roles: "op"},
		"explicitly all":   {targets: []string{""}},
		"single":           {targets: []string{"a", "a"}, watched: "a", roles: "a,op"},
		"multi":            {targets: []string{"b", "a"}, watched: "a,b", roles: "a,b,op"},
		"multi with own":   {targets: []string{"op", "a"}, watched: "a,op", roles: "a,op"},
		"no default":       {unsupported: []string{"AllNamespaces", "OwnNamespace"}, err: "needs a target namespace: it supports SingleNamespace"},
		"own among others": {unsupported: []string{"OwnNamespace"}, targets: []string{"op", "a"}, err: "install mode OwnNamespace: it supports AllNamespaces"},
		"unsupported":      {unsupported: []string{"SingleNamespace"}, targets: []string{"a"}, err: "install mode SingleNamespace"},
		"all and one":      {targets: []string{"", "a"}, err: "cannot be combined"},
		"bad name":         {targets: []string{"A"}, err: `"A" is not a namespace name`},
	} {
		t.Run(name, func(t *testing.T) {
			result, err := bundle.Convert(widgets(t, without(tc.unsupported...)), bundle.Options{Namespace: "op", TargetNamespaces: tc.targets, Certs: bundle.NoCerts})
			if tc.err != "" {
				expect.Error(t, err, tc.err)
				return
			}
			expect.OK(t, err)
			expect.Equal(t, "the watched namespaces", pod(t, result).Annotations["olm.targetNamespaces"], tc.watched)
			var roles []string
			for _, role := range all[rbacv1.Role](t, result, "Role") {
				roles = append(roles, role.Namespace)
			}
			expect.Equal(t, "the roles", strings.Join(roles, ","), tc.roles)
		})
	}
}

func TestPruningSparesOtherNamespaces(t *testing.T) {
	for _, object := range convert(t, bundle.Options{TargetNamespaces: []string{"apps"}}).Objects {
		labels := object.GetLabels()
		pruned := labels[bundle.PackageLabel] == "widgets" && labels[bundle.NamespaceLabel] == "op"
		if pruned == (object.GetName() == "apps") {
			t.Errorf("%s %s has the labels %v", object.GetKind(), object.GetName(), labels)
		}
	}
}

func TestConversionsAreRepeatable(t *testing.T) {
	edits := []edit{conversionWebhook, inContainer("args: [example.com/widgets:1.0.0]")}
	b := widgets(t, edits...)
	opts := bundle.Options{Namespace: "op", CertDir: t.TempDir(), ReplaceImages: map[string]string{"example.com/widgets": "dev:1"}}
	first, err := bundle.Convert(b, opts)
	expect.OK(t, err)
	second, err := bundle.Convert(b, opts)
	expect.OK(t, err)
	expect.Equal(t, "the output", render(t, second), render(t, first))

	untouched := widgets(t, edits...)
	expect.Equal(t, "the CSV", b.CSV, untouched.CSV)
	expect.Equal(t, "the CRDs", b.CRDs, untouched.CRDs)
	expect.Equal(t, "the objects", b.Objects, untouched.Objects)
}

func TestOperatorConditionName(t *testing.T) {
	result := convert(t, bundle.Options{}, inContainer("env: [{name: OPERATOR_CONDITION_NAME, value: stale}, {name: A, value: '1'}, {name: A, value: '2'}]"))
	equalYAML(t, pod(t, result).Spec.Containers[0].Env, "[{name: OPERATOR_CONDITION_NAME, value: widgets.v1.0.0}, {name: A, value: '2'}]")
}

func TestKindsThatAPlainClusterLacks(t *testing.T) {
	monitor := write("manifests/monitor.yaml", "{apiVersion: monitoring.coreos.com/v1, kind: ServiceMonitor, metadata: {name: m}}")
	kept := convert(t, bundle.Options{}, monitor)
	expect.Equal(t, "the namespace", only[metav1.PartialObjectMetadata](t, kept, "ServiceMonitor").Namespace, "op")
	wantWarning(t, kept, "ServiceMonitor m needs the Prometheus operator")

	omitted := convert(t, bundle.Options{OmitCustomKinds: true}, monitor)
	expect.Equal(t, "the objects", len(omitted.Objects), len(kept.Objects)-1)
	wantWarning(t, omitted, "ServiceMonitor m is left out")
}

func TestDependenciesAreNamed(t *testing.T) {
	result := convert(t, bundle.Options{},
		write("metadata/dependencies.yaml", `dependencies: [{type: olm.package, value: {packageName: gears, version: ">=1.0.0"}}, {type: olm.gvk, value: {group: b.io, version: v1, kind: Bolt}}]`),
		write("metadata/properties.yaml", `properties: [{type: olm.package.required, value: {packageName: nuts, versionRange: "2.x"}}]`),
		replace(csvFile, "    owned:\n", "    required: [{name: bolts.b.io, version: v1, kind: Bolt}]\n    owned:\n"))
	for _, want := range []string{"the package gears >=1.0.0", "the package nuts 2.x", "the API Bolt (b.io/v1)"} {
		wantWarning(t, result, want)
	}
	expect.Equal(t, "the properties", pod(t, result).Annotations["olm.properties"], `[{"type":"olm.package.required","value":{"packageName":"nuts","versionRange":"2.x"}}]`)
}

func TestShippedObjects(t *testing.T) {
	result := convert(t, bundle.Options{Certs: bundle.NoCerts}, write("manifests/extra.yaml", `
apiVersion: rbac.authorization.k8s.io/v1beta1
kind: RoleBinding
metadata: {name: extra, resourceVersion: "7"}
subjects:
- {kind: ServiceAccount, name: widgets, namespace: elsewhere}
- {kind: ServiceAccount, name: prometheus, namespace: monitoring}
---
{apiVersion: v1, kind: Service, metadata: {name: widgets-service}}
`))
	binding := only[rbacv1.RoleBinding](t, result, "RoleBinding")
	expect.Equal(t, "the binding", []string{binding.APIVersion, binding.ResourceVersion, binding.Subjects[0].Namespace, binding.Subjects[1].Namespace},
		[]string{"rbac.authorization.k8s.io/v1", "", "op", "monitoring"})
	equalYAML(t, only[corev1.ServiceAccount](t, result, "ServiceAccount").ImagePullSecrets, "[{name: pull}]")
	equalYAML(t, only[corev1.Service](t, result, "Service").Spec.Ports, "[{name: '443', port: 443, targetPort: 9443}]")
	wantWarning(t, result, "Service widgets-service is replaced")
}

func TestDeploymentConfig(t *testing.T) {
	const term = "{requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone}]}"
	edits := []edit{
		inContainer("env: [{name: A, value: old}]"),
		inContainer("volumeMounts: [{name: a, mountPath: /a}, {name: b, mountPath: /b}]"),
		inPod("volumes: [{name: a, emptyDir: {}}, {name: b, emptyDir: {}}]"),
		inPod("tolerations: [{key: same}]"),
		inPod("affinity: {podAffinity: " + term + ", podAntiAffinity: " + term + "}"),
	}
	got := pod(t, convert(t, bundle.Options{Certs: bundle.NoCerts, Config: config(t, `
env: [{name: A, value: new}]
envFrom: [{prefix: p}]
volumes: [{name: a, secret: {secretName: s}}]
volumeMounts: [{name: a, mountPath: /b}]
tolerations: [{key: same}, {key: other}]
nodeSelector: {disk: ssd}
resources: {limits: {cpu: 1}}
affinity: {podAffinity: {}}
annotations: {containerImage: ignored, team: a}`)}, edits...))
	equalYAML(t, got.Spec, `
serviceAccountName: widgets
containers:
- name: manager
  image: example.com/widgets:1.0.0
  env: [{name: A, value: new}, {name: OPERATOR_CONDITION_NAME, value: widgets.v1.0.0}]
  envFrom: [{prefix: p}]
  volumeMounts: [{name: a, mountPath: /b}]
  resources: {limits: {cpu: 1}}
volumes: [{name: a, secret: {secretName: s}}, {name: b, emptyDir: {}}]
tolerations: [{key: same}, {key: other}]
nodeSelector: {disk: ssd}
affinity: {podAntiAffinity: `+term+`}`)
	expect.Equal(t, "the annotations", []string{got.Annotations["containerImage"], got.Annotations["team"]}, []string{"example.com/widgets:1.0.0", "a"})
	expect.Equal(t, "the affinity", pod(t, convert(t, bundle.Options{Config: config(t, "affinity: {}")}, edits...)).Spec.Affinity, nil)
}

func TestReplaceImages(t *testing.T) {
	edits := []edit{
		inPod("initContainers: [{name: init, image: busybox, args: [busybox]}]"),
		inContainer("args: [--agent=example.com/widgets:agent, example.com/widgets-other:1]"),
		inContainer("env: [{name: RELATED_IMAGE_SHELL, value: 'docker.io/library/busybox:latest'}]"),
	}
	got := pod(t, convert(t, bundle.Options{ReplaceImages: map[string]string{
		"example.com/widgets": "any:1", "example.com/widgets:1.0.0": "exact:1", "busybox:latest": "shell:1",
	}}, edits...))
	manager, init := got.Spec.Containers[0], got.Spec.InitContainers[0]
	expect.Equal(t, "the images", slices.Concat([]string{manager.Image, got.Annotations["containerImage"], manager.Env[0].Value, init.Image}, manager.Args, init.Args),
		[]string{"exact:1", "exact:1", "shell:1", "shell:1", "--agent=any:1", "example.com/widgets-other:1", "busybox"})
}

func TestBadOptions(t *testing.T) {
	for want, opts := range map[string]bundle.Options{
		"its containers run example.com/widgets:1.0.0": {Namespace: "op", ReplaceImages: map[string]string{"example.com/widgets:2": "a"}},
		"not an image name":                            {Namespace: "op", ReplaceImages: map[string]string{"example.com/widgets": "A B"}},
		"no certificate provider":                      {Namespace: "op", Certs: "vault"},
		"has no use with none":                         {Namespace: "op", Certs: bundle.NoCerts, CertDir: "certs"},
		"has a selector":                               {Namespace: "op", Config: config(t, "selector: {}")},
		"not a namespace name":                         {},
	} {
		_, err := bundle.Convert(widgets(t), opts)
		expect.Error(t, err, want)
	}
}
