package bundle_test

import (
	"errors"
	"strings"
	"testing"
	"testing/fstest"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/operator/bundle"
)

func problems(t *testing.T, edits ...edit) bundle.Problems {
	t.Helper()
	b, err := bundle.FromFS(widgetFiles(t, edits...))
	if found, ok := errors.AsType[bundle.Problems](err); ok {
		return found
	}
	expect.OK(t, err)
	return b.Validate()
}

func TestValidate(t *testing.T) {
	const (
		annotations = "metadata/annotations.yaml"
		hook        = "deploymentName: widgets, admissionReviewVersions: [v1], sideEffects: None, targetPort: 9443"
	)
	csv := func(old, replacement string) edit { return replace(csvFile, old, replacement) }
	extra := func(content string) edit { return write("manifests/x.yaml", content) }
	annotate := func(entry string) edit { return csv("    containerImage:", "    "+entry+"\n    containerImage:") }
	expect.Equal(t, "the problems", problems(t), nil)

	for severity, cases := range map[bundle.Severity]map[string]edit{
		bundle.Error: {
			"package.v1]: \"My_Op\" is not valid":           replace(annotations, "package.v1: widgets", "package.v1: My_Op"),
			"dependencies[0].value: needs a label":          write("metadata/dependencies.yaml", "dependencies: [{type: olm.label, value: }]"),
			"dependencies[0].value: a constraint needs":     write("metadata/dependencies.yaml", "dependencies: [{type: olm.constraint, value: {all: {constraints: [{cel: {}}]}}}]"),
			"olm.gvk property: the value must be a mapping": write("metadata/properties.yaml", "properties: [{type: olm.gvk, value: Widget}]"),
			"[olm.properties]: no catalog takes":            annotate(`olm.properties: '[{"type": "olm.package.required", "value": []}]'`),
			`"<v1.0.0" is not a range`:                      annotate("olm.skipRange: <v1.0.0"),
			"only the spelling olm.skipRange":               annotate("olm.skiprange: <1.0.0"),
			"[alm-examples]: want a JSON list":              annotate("alm-examples: '[{'"),
			"example of example.com/v2 Widget":              annotate(`alm-examples: '[{"apiVersion": "example.com/v1", "kind": "Widget"}, {"apiVersion": "example.com/v2", "kind": "Widget"}]'`),
			"annotations[a b]":                              annotate("a b: c"),
			"replaces: names this bundle itself":            inSpec("replaces: widgets.v1.0.0"),
			`skips[0]: "" is not valid`:                     inSpec("skips: ['']"),
			`must be named "widgets-v1.0.0-2"`:              inSpec("release: '2'"),
			`minKubeVersion: "v1.30"`:                       inSpec("minKubeVersion: v1.30"),
			"relatedImages[0].image":                        inSpec("relatedImages: [{name: a, image: 'A B'}]"),
			`"gadgets" has no group`:                        csv("    owned:", "    required: [{name: gadgets, version: v1, kind: Gadget}]\n    owned:"),
			"longer than 63 characters":                     csv("name: widgets.v1.0.0", "name: "+strings.Repeat("w", 64)),
			"AllNamespaces is listed twice":                 csv("OwnNamespace", "AllNamespaces"),
			`owned[0].kind: is "Gadget"`:                    csv("kind: Widget", "kind: Gadget"),
			`labels[a]: "b c" is not valid`:                 extra("{apiVersion: v1, kind: Secret, metadata: {name: s, labels: {a: b c}}}"),
			`metadata.name: "A" is not valid`:               extra("{apiVersion: v1, kind: ConfigMap, metadata: {name: A}}"),
			`data[a/b]`:                                     extra("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {a/b: c}}"),
			"spec.ports: is required":                       extra("{apiVersion: v1, kind: Service, metadata: {name: a}}"),
			"roleRef: needs":                                extra("{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: 'a:b'}, roleRef: {kind: Role, name: r}}"),
			"ports[0].name":                                 inContainer("ports: [{name: webhook-server-tls, containerPort: 1}]"),
			`"always" is not one of`:                        inContainer("imagePullPolicy: always"),
			"cannot go with a value":                        inContainer("env: [{name: A, value: a, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]"),
			"another volume is named":                       inPod("volumes: [{name: a, emptyDir: {}}, {name: a, emptyDir: {}}]"),
			"allows only Always":                            inPod("restartPolicy: Never"),
			`operations[0]: "create"`:                       csv("[CREATE", "[create"),
			"annotations.yaml: missing or empty":            remove(annotations),
			"package.v1]: is required":                      replace(annotations, "package.v1: widgets", "package.v1:"),
			`"plain+v0" bundles are not supported`:          replace(annotations, "registry+v1", "plain+v0"),
			"dependencies[0].value: needs a packageName":    write("metadata/dependencies.yaml", "dependencies: [{type: olm.package, value: {packageName: a, version: new}}]"),
			"properties[0]: needs a type":                   write("metadata/properties.yaml", "properties: [{value: 1}]"),
			"no file holds a ClusterServiceVersion":         remove(csvFile),
			"x.yaml:1: a second ClusterServiceVersion":      extra("{apiVersion: operators.coreos.com/v1alpha1, kind: ClusterServiceVersion}"),
			"x.yaml:2: invalid YAML":                        extra("a: 1\nb: c: d"),
			"kind: OLM allows no Job":                       extra("{apiVersion: batch/v1, kind: Job, metadata: {name: j}}"),
			"widgets is also in manifests/account.yaml":     extra("{apiVersion: v1, kind: ServiceAccount, metadata: {name: widgets}}"),
			"metadata.labels[a]: want a string":             extra("{apiVersion: v1, kind: Secret, metadata: {name: s, labels: {a: 1}}}"),
			"csv.yaml:9: spec.version: ":                    csv("version: 1.0.0", "version: one"),
			"env[0].value: want a string, got a number":     inContainer("env: [{name: A, value: 1}]"),
			"no install mode is supported":                  csv("supported: true", "supported: false"),
			"installModes[1].type":                          csv("OwnNamespace", "Own"),
			"install.strategy":                              csv("strategy: deployment", "strategy: helm"),
			"permissions[0].rules[0]: a rule needs":         csv("apiGroups: [coordination.k8s.io], ", ""),
			"owned[0].name: the bundle has no CRD":          remove(crdFile),
			"spec.versions[0].served: want a boolean":       replace(crdFile, "served: true", "served: always"),
			"owned[0].version":                              csv("version: v1, kind", "version: v2, kind"),
			"0 versions have storage":                       replace(crdFile, "storage: true", "storage: false"),
			"must be the plural and the group":              replace(crdFile, "plural: widgets", "plural: gadgets"),
			"openAPIV3Schema.properties[spec].type":         replace(crdFile, "{type: object}", "{type: object, properties: {spec: {}}}"),
			"selector: \"app=x\" does not match":            csv("matchLabels: {app: widgets}", "matchLabels: {app: x}"),
			`nothing creates the service account "x"`:       csv("              serviceAccountName: widgets", "              serviceAccountName: x"),
			"containers[0].image: \"$IMG\" is not":          csv("image: example.com/widgets:1.0.0", "image: $IMG"),
			"initContainers[0].name: another container":     inPod("initContainers: [{name: manager, image: a}]"),
			"volumeMounts[0].name: the pod has no volume":   inContainer("volumeMounts: [{name: a, mountPath: /a}]"),
			"readinessProbe.httpGet.port":                   inContainer("readinessProbe: {httpGet: {port: health}}"),
			"requests[cpu]: 2 is more than":                 inContainer("resources: {requests: {cpu: 2}, limits: {cpu: 1}}"),
			"runAsUser is 0 under runAsNonRoot":             inPod("securityContext: {runAsNonRoot: true, runAsUser: 0}"),
			`the CSV has no Deployment "x"`:                 csv("deploymentName: widgets", "deploymentName: x"),
			"three or more parts":                           csv("vwidget.example.com", "vwidget"),
			"sideEffects: must be None":                     csv("sideEffects: None", "sideEffects: Some"),
			"admissionReviewVersions: is required":          csv("admissionReviewVersions: [v1]", ""),
			`no webhook on the API group "*"`:               csv("[example.com], apiVersions", "['*'], apiVersions"),
			`has a port named "https"`:                      csv("targetPort: 9443", "targetPort: https"),
			"remove the quotes":                             csv("targetPort: 9443", "targetPort: '9443'"),
			"94430 is not a port":                           csv("targetPort: 9443", "targetPort: 94430"),
			"data[key]: want base64 text":                   extra("{apiVersion: v1, kind: Secret, metadata: {name: s}, data: {key: not-base64}}"),
			"another ValidatingAdmissionWebhook":            webhook("{type: ValidatingAdmissionWebhook, generateName: vwidget.example.com-, " + hook + "}"),
			"port 443 of widgets leads to both":             webhook("{type: MutatingAdmissionWebhook, generateName: a.b.c, " + strings.Replace(hook, "9443", "8443", 1) + "}"),
			"only if AllNamespaces is the one supported":    webhook("{type: ConversionWebhook, generateName: c, conversionCRDs: [widgets.example.com], " + hook + "}"),
			"apiservicedefinitions.owned[0].group: is req":  inSpec("apiservicedefinitions: {owned: [{version: v1, deploymentName: widgets, containerPort: 8443}]}"),
		},
		bundle.Warning: {
			"channels.v1]: is missing":                        replace(annotations, "channels.v1: stable,fast", "channels.v1:"),
			"displayName: is missing":                         csv("  displayName: Widgets\n", ""),
			"does not list this CRD":                          extra(strings.ReplaceAll(strings.ReplaceAll(string(widgetFiles(t)[crdFile].Data), "widget", "gadget"), "Widget", "Gadget")),
			`volumes[0].secret: the bundle has no Secret "s"`: inPod("volumes: [{name: a, secret: {secretName: s}}, {name: b, secret: {secretName: s, optional: true}}]"),
			`envFrom[0].configMapRef`:                         inContainer("envFrom: [{configMapRef: {name: c}}]"),
			`no PriorityClass "high"`:                         inPod("priorityClassName: high"),
			"containers[0].arguments: unknown field":          inContainer("arguments: [a]"),
			"spec.version: is missing":                        csv("  version: 1.0.0\n", ""),
			"holds 2 objects":                                 extra("{apiVersion: v1, kind: Secret, metadata: {name: a}}\n---\n{apiVersion: v1, kind: Secret, metadata: {name: b}}"),
			"no longer serve policy/v1beta1":                  extra("{apiVersion: policy/v1beta1, kind: PodDisruptionBudget, metadata: {name: a}}"),
			"no subdirectory":                                 write("manifests/sub/x.yaml", "{apiVersion: v1, kind: Secret, metadata: {name: a}}"),
		},
	} {
		for want, e := range cases {
			t.Run(want, func(t *testing.T) {
				got := problems(t, e)
				if len(got) != 1 || got[0].Severity != severity || !strings.Contains(got[0].String(), want) {
					t.Errorf("want one %s, got %#v", severity, got)
				}
			})
		}
	}
}

func TestTargetPortZeroIsThePort(t *testing.T) {
	zero := replace(csvFile, "targetPort: 9443", "containerPort: 9443\n    targetPort: 0")
	expect.Equal(t, "the problems", problems(t, zero), nil)
	service := only[corev1.Service](t, convert(t, bundle.Options{}, zero), "Service")
	expect.Equal(t, "the target", service.Spec.Ports[0].TargetPort.String(), "9443")
}

func TestCheckCRDsPlacesOnlyNewFaults(t *testing.T) {
	b := widgets(t, replace(crdFile, "storage: true", "storage: false"))
	got := b.CheckCRDs(func(*apiextensionsv1.CustomResourceDefinition) field.ErrorList {
		spec := field.NewPath("spec")
		return field.ErrorList{field.Required(spec.Child("versions"), ""), field.Forbidden(spec.Child("group"), "no")}
	})
	expect.Equal(t, "how many", len(got), 1)
	expect.Contains(t, got.Error(), "manifests/crd.yaml:", ": spec.group: Forbidden: no")
}

func TestAKustomizationIsNoBundle(t *testing.T) {
	for _, name := range []string{"kustomization.yaml", "manifests/kustomization.yaml", "default/Kustomization"} {
		_, err := bundle.FromFS(fstest.MapFS{name: {}})
		expect.Error(t, err, "it is a kustomization", "operator-sdk generate bundle")
	}
}

func TestAllProblemsAtOnce(t *testing.T) {
	var places []string
	for _, p := range problems(t,
		write("manifests/a.yaml", "a: 1\nb: c: d"),
		replace(csvFile, "              serviceAccountName: widgets", "              serviceAccountName: x"),
		replace(csvFile, "sideEffects: None", "sideEffects: Some"),
		remove("metadata/annotations.yaml"),
	) {
		places = append(places, strings.TrimSuffix(p.String(), ": "+p.Message))
	}
	expect.Equal(t, "the places", places, []string{
		"manifests/a.yaml:2",
		"manifests/csv.yaml:38: spec.install.spec.deployments[0].spec.template.spec.serviceAccountName",
		"manifests/csv.yaml:49: spec.webhookdefinitions[0].sideEffects",
		"metadata/annotations.yaml",
	})
}

func TestConvertRefusesOnlyWhatItCannotRender(t *testing.T) {
	wantWarning(t, convert(t, bundle.Options{}, replace(csvFile, "              serviceAccountName: widgets", "              serviceAccountName: x")),
		"nothing creates the service account")

	for _, b := range []*bundle.Bundle{{}, widgets(t, remove(crdFile))} {
		_, err := bundle.Convert(b, bundle.Options{Namespace: "op"})
		if _, ok := errors.AsType[bundle.Problems](err); !ok {
			t.Errorf("got %v, want Problems", err)
		}
	}
}
