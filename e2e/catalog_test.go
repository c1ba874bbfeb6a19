//go:build e2e

package e2e

import (
	"testing"

	"github.com/kreg-dev/kreg/internal/testing/expect"
)

func TestCatalogApplyWithoutOLMNamesTheWaysOn(t *testing.T) {
	c, name := shared(t), unique()
	c.kreg(t, "fake-operator", "create", "--name", name)
	message := c.fails(t, "catalog", "apply", c.host+"/"+name+"-catalog", "--subscribe", name)
	expect.Contains(t, message, "OLM is not installed", "install OLM", "kreg bundle convert")
}
