package crdvalidation

import (
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"

	"github.com/kreg-dev/kreg/internal/testing/expect"
)

func TestFaultsAreNamedAsInAV1File(t *testing.T) {
	const valid = `{metadata: {name: ws.x.io, namespace: ignored}, status: {storedVersions: [gone]}, spec: {group: x.io, scope: Cluster,
names: {kind: W, plural: ws}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`
	for _, c := range [][3]string{
		{"", "", ""},
		{"{type: object}", "{type: object, properties: {a: {}}}", "spec.versions[0].schema.openAPIV3Schema.properties[a].type"},
		{"served: true", "additionalPrinterColumns: [{name: a, type: string}]", "spec.versions[0].additionalPrinterColumns[0].jsonPath"},
		{"scope: Cluster", "scope: Cluster, conversion: {strategy: Webhook}", "spec.conversion.webhook.clientConfig spec.conversion.webhook.conversionReviewVersions"},
		{"storage: true", "storage: false", "spec.versions"},
		{"name: v1", "name: V1", "spec.versions[0].name"},
	} {
		var crd apiextensionsv1.CustomResourceDefinition
		expect.OK(t, yaml.UnmarshalStrict([]byte(strings.Replace(valid, c[0], c[1], 1)), &crd))
		var fields []string
		for _, fault := range Validate(t.Context(), &crd) {
			fields = append(fields, fault.Field)
		}
		expect.Equal(t, "the fields at fault with "+c[1], strings.Join(fields, " "), c[2])
	}
}
