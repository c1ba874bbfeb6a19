package bundle_test

import (
	"crypto/tls"
	"crypto/x509"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/operator/bundle"
)

const servingCerts = "/tmp/k8s-webhook-server/serving-certs"

// mounted returns the files that the first container sees, by path.
func mounted(t *testing.T, result *bundle.Result) map[string][]byte {
	t.Helper()
	spec, secret := pod(t, result).Spec, only[corev1.Secret](t, result, "Secret")
	files := map[string][]byte{}
	for _, mount := range spec.Containers[0].VolumeMounts {
		for _, volume := range spec.Volumes {
			if volume.Name == mount.Name && volume.Secret != nil && volume.Secret.SecretName == secret.Name {
				for _, item := range volume.Secret.Items {
					files[mount.MountPath+"/"+item.Path] = secret.Data[item.Key]
				}
			}
		}
	}
	return files
}

// verify checks the mounted certificate as a client with this CA would.
func verify(t *testing.T, result *bundle.Result, ca []byte, service, namespace string) {
	t.Helper()
	files := mounted(t, result)
	pair, err := tls.X509KeyPair(files[servingCerts+"/tls.crt"], files[servingCerts+"/tls.key"])
	expect.OK(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	_, err = pair.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: service + "." + namespace + ".svc"})
	expect.OK(t, err)
	if name := pair.Leaf.Subject.CommonName; len(name) > 64 {
		t.Errorf("the common name %s is too long", name)
	}
}

func TestMountedCAVerifiesTheCertificate(t *testing.T) {
	result := convert(t, bundle.Options{})
	verify(t, result, mounted(t, result)[servingCerts+"/ca.crt"], "widgets-service", "op")
	wantWarning(t, result, "holds a private key, in the Secret widgets-service-cert")
}

func TestAPIServicesShareAnObjectAndTrustTheCA(t *testing.T) {
	result := convert(t, bundle.Options{}, inSpec("apiservicedefinitions: {owned: ["+
		"{name: as, group: m.io, version: v1, kind: A, deploymentName: widgets, containerPort: 8443}, "+
		"{name: bs, group: m.io, version: v1, kind: B, deploymentName: widgets, containerPort: 8443}]}"))
	api := only[struct {
		Spec struct {
			CABundle []byte `json:"caBundle"`
		} `json:"spec"`
	}](t, result, "APIService")
	verify(t, result, api.Spec.CABundle, "widgets-service", "op")
	files := mounted(t, result)
	expect.Equal(t, "the key", files["/apiserver.local.config/certificates/apiserver.key"], files[servingCerts+"/tls.key"])
}

func TestVolumesAtTheCertificatePath(t *testing.T) {
	const generated = "webhook-cert:" + servingCerts + " apiservice-cert:/apiserver.local.config/certificates"
	for name, tc := range map[string]struct{ volume, mounts, want, kept string }{
		"own secret":     {"{name: c, secret: {secretName: s}}", "{name: c, mountPath: " + servingCerts + "/}", "", ""},
		"single files":   {"{name: c, secret: {secretName: s}}", "{name: c, mountPath: " + servingCerts + "/tls.crt, subPath: tls.crt}", "", ""},
		"secret, twice":  {"{name: c, secret: {secretName: s}}", "{name: c, mountPath: " + servingCerts + "}, {name: c, mountPath: /c}", "webhook-cert:/c ", ""},
		"scratch, twice": {"{name: c, emptyDir: {}}", "{name: c, mountPath: " + servingCerts + "}, {name: c, mountPath: /c}", "c:/c ", "c "},
		"OLM's volume":   {"", "{name: apiservice-cert, mountPath: /c}", "apiservice-cert:/c ", ""},
	} {
		t.Run(name, func(t *testing.T) {
			result := convert(t, bundle.Options{}, inPod("volumes: ["+tc.volume+"]"), inContainer("volumeMounts: ["+tc.mounts+"]"))
			spec := pod(t, result).Spec
			var mounts, volumes []string
			for _, mount := range spec.Containers[0].VolumeMounts {
				mounts = append(mounts, mount.Name+":"+mount.MountPath)
			}
			for _, volume := range spec.Volumes {
				volumes = append(volumes, volume.Name)
			}
			expect.Equal(t, "the mounts", strings.Join(mounts, " "), tc.want+generated)
			expect.Equal(t, "the volumes", strings.Join(volumes, " "), tc.kept+"webhook-cert apiservice-cert")
			expect.Equal(t, "the warnings", len(result.Warnings), 1)
		})
	}
}

func TestConversionServiceThatWillNotExist(t *testing.T) {
	stale := []edit{
		replace(crdFile, "spec:\n", "  annotations: {cert-manager.io/inject-ca-from: system/cert}\nspec:\n"+
			"  conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {caBundle: Cg==, service: {namespace: system, name: webhook, path: /convert}}}}\n"),
	}
	noWebhooks := replace(csvFile, "webhookdefinitions:", "unread:")
	for name, edits := range map[string][]edit{
		"declared in the CSV":      {conversionWebhook},
		"beside another webhook":   nil,
		"on the usual port, alone": {noWebhooks, inContainer("ports: [{containerPort: 9443}]")},
	} {
		t.Run(name, func(t *testing.T) {
			result := convert(t, bundle.Options{}, append(edits, stale...)...)
			crd := only[apiextensionsv1.CustomResourceDefinition](t, result, "CustomResourceDefinition")
			client := crd.Spec.Conversion.Webhook.ClientConfig
			equalYAML(t, client.Service, "{namespace: op, name: widgets-service, path: /convert, port: 443}")
			equalYAML(t, only[corev1.Service](t, result, "Service").Spec.Ports, "[{name: '443', port: 443, targetPort: 9443}]")
			verify(t, result, client.CABundle, "widgets-service", "op")
			expect.Equal(t, "the annotations", len(crd.Annotations), 0)
		})
	}
	wantWarning(t, convert(t, bundle.Options{}, append(stale, noWebhooks)...), "Service system/webhook, which nothing creates")
}

func renameDeployment(name string) []edit {
	return []edit{
		replace(csvFile, "      - name: widgets\n", "      - name: "+name+"\n"),
		replace(csvFile, "deploymentName: widgets", "deploymentName: "+name),
	}
}

func TestLongAndOddDeploymentNames(t *testing.T) {
	names := []string{"3scale", "a.b", strings.Repeat("a", 54) + ".b-c"}
	for length := 44; length <= 66; length++ {
		names = append(names, strings.Repeat("a", length))
	}
	namespace := strings.Repeat("n", 63)
	for _, name := range names {
		b := widgets(t, renameDeployment(name)...)
		result, err := bundle.Convert(b, bundle.Options{Namespace: namespace})
		expect.OK(t, err)
		client := only[admissionv1.ValidatingWebhookConfiguration](t, result, "ValidatingWebhookConfiguration").Webhooks[0].ClientConfig
		expect.Equal(t, "the Services", only[corev1.Service](t, result, "Service").Name, client.Service.Name)
		verify(t, result, client.CABundle, client.Service.Name, namespace)

		managed, err := bundle.Convert(b, bundle.Options{Namespace: namespace, Certs: bundle.CertManager})
		expect.OK(t, err)
		for _, object := range append(result.Objects, managed.Objects...) {
			rule := validation.IsDNS1123Subdomain
			if object.GetKind() == "Service" {
				rule = validation.IsDNS1035Label
			}
			commonName, _, _ := unstructured.NestedString(object.Object, "spec", "commonName")
			if faults := rule(object.GetName()); len(commonName) > 64 || len(faults) > 0 && !strings.Contains(object.GetKind(), "Role") {
				t.Errorf("%s %s: %v, common name %q", object.GetKind(), object.GetName(), faults, commonName)
			}
		}
	}
}

func TestDeploymentsWithOnePrefixGetTheirOwnServices(t *testing.T) {
	prefix := strings.Repeat("a", 59)
	b := widgets(t, renameDeployment(prefix+"1")...)
	install := &b.CSV.Spec.InstallStrategy.StrategySpec
	second, hook := install.DeploymentSpecs[0], b.CSV.Spec.WebhookDefinitions[0]
	second.Name, hook.DeploymentName, hook.GenerateName = prefix+"2", prefix+"2", "other.example.com"
	install.DeploymentSpecs = append(install.DeploymentSpecs, second)
	b.CSV.Spec.WebhookDefinitions = append(b.CSV.Spec.WebhookDefinitions, hook)

	result, err := bundle.Convert(b, bundle.Options{Namespace: "op"})
	expect.OK(t, err)
	expect.Equal(t, "the Services", len(all[corev1.Service](t, result, "Service")), 2)
	expect.Equal(t, "the Secrets", len(all[corev1.Secret](t, result, "Secret")), 2)
}

func TestPodsRestartOnlyForANewCertificate(t *testing.T) {
	hash := func(dir string, edits ...edit) string {
		return pod(t, convert(t, bundle.Options{CertDir: dir}, edits...)).Annotations["kreg.dev/cert-hash"]
	}
	dir := t.TempDir()
	expect.Equal(t, "the hash", hash(dir), hash(dir, replace(csvFile, "1.0.0", "2.0.0")))
	if hash(dir) == hash("") {
		t.Error("a fresh certificate has the old hash")
	}
}
