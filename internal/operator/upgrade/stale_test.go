package upgrade

import (
	"strings"
	"testing"

	"github.com/kreg-dev/kreg/internal/kube"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/kubetest"
)

func TestStaleness(t *testing.T) {
	live := strings.NewReplacer(
		"{name: widgets.example.com}", "{name: widgets.example.com, annotations: {generator: one, cert-manager.io/inject-ca-from: ns/old}}",
		"storage: true,", "storage: true, additionalPrinterColumns: [{name: Size, description: old}],",
	).Replace(widgetCRD) + `  conversion:
    strategy: Webhook
    webhook: {conversionReviewVersions: [v1beta1], clientConfig: {caBundle: Y2E=, service: {name: hook, path: /convert, port: 443}}}
`
	parse := func(text string) *definition { return expect.Must(kube.As[definition](kubetest.Parse(t, text)[0])) }
	for _, tc := range [][3]string{
		{"type: integer", "type: integer, description: new", ""},
		{"description: old", "description: new", ""},
		{"plural: widgets", "plural: widgets, singular: widget", ""},
		{"caBundle: Y2E=, ", "", ""},
		{", port: 443", "", ""},
		{"generator: one", "generator: two", ""},
		{", cert-manager.io/inject-ca-from: ns/old", "", ""},
		{"ns/old", "ns/new", "it has an old annotation cert-manager.io/inject-ca-from"},
		{"type: integer", "type: integer, maximum: 5", "it has an old v1 spec.size"},
		{"spec: {type: object,", "spec: {type: object, additionalProperties: true,", "it has an old v1 spec"},
		{"size: {type: integer}", "shape: {type: object, properties: {sides: {type: integer}}}", "it lacks v1 spec.shape; it still has v1 spec.size"},
		{"name: v1", "name: v2", "it lacks v2; it still has v1"},
		{"name: Size", "name: Width", "it has an old v1"},
		{"plural: widgets", "plural: widgets, shortNames: [w]", "it has an old set of names"},
		{"name: hook", "name: other", "it has an old conversion"},
		{"/convert", "/other", "it has an old conversion"},
		{"[v1beta1]", "[v1]", "it has an old conversion"},
	} {
		got := staleness(parse(live), parse(strings.Replace(live, tc[0], tc[1], 1)))
		expect.Equal(t, tc[0]+" to "+tc[1], strings.Join(got, "; "), tc[2])
	}
}
