//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kreg-dev/kreg/internal/testing/expect"
)

// TestCRDCheckAgreesWithTheAPIServer checks a live cluster, and then makes the
// upgrade to see that what kreg foretold comes true.
func TestCRDCheckAgreesWithTheAPIServer(t *testing.T) {
	c := shared(t)
	definition := func(spec string) string {
		return `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: dials.crdcheck.example}
spec:
  group: crdcheck.example
  scope: Namespaced
  names: {kind: Dial, plural: dials}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, ` + spec + `}}}}}
`
	}
	dial := func(name, spec string) string {
		return "---\napiVersion: crdcheck.example/v1\nkind: Dial\nmetadata: {name: " + name + "}\nspec: {" + spec + "}\n"
	}
	old := c.write(t, "old.yaml", definition("properties: {size: {type: integer}, color: {type: string}}"))
	next := c.write(t, "new.yaml", definition("properties: {size: {type: integer}}, x-kubernetes-validations: [{rule: self.size < 10}]"))
	c.kubectl(t, "apply", "-f", old)
	t.Cleanup(func() { c.kubectl(t, "delete", "-f", old) })
	c.kubectl(t, "wait", "--for=condition=Established", "-f", old)
	c.apply(t, dial("fine", "size: 1")+dial("big", "size: 11")+dial("red", "size: 1, color: red"))

	c.kreg(t, "crd", "check", "cluster:", old)
	found := c.fails(t, "crd", "check", "cluster:", next)
	expect.Contains(t, found, "default/big spec: rejected", "self.size < 10", "default/red spec.color: loses this field", "3 objects")
	if strings.Contains(found, "default/fine") {
		t.Errorf("a sound object is named:\n%s", found)
	}

	c.kubectl(t, "apply", "-f", next)
	eventually(t, func() error {
		got := c.input(dial("big2", "size: 11")).attempt(t, "kubectl", "create", "--dry-run=server", "-f", "-")
		if color := c.kubectl(t, "get", "dial", "red", "-o", "jsonpath={.spec.color}"); color != "" || !strings.Contains(got.stderr, "self.size < 10") {
			return fmt.Errorf("the API server keeps the color %q, and answers %+v", color, got)
		}
		return nil
	})
}
