package pathcluster

import (
	"strings"
	"testing"

	"github.com/kreg-dev/kreg/internal/operator/upgrade/plan"
	"github.com/kreg-dev/kreg/internal/testing/expect"
)

func TestEachClusterHasItsOwnNameAndConfig(t *testing.T) {
	template := expect.Must(New(&plan.Plan{}, Options{Prefix: "up"}))
	first, second := expect.Must(template.Next("a")), expect.Must(template.Next("b"))
	if first.Name == second.Name || !strings.HasPrefix(first.Name, "up-") {
		t.Errorf("the names are %s and %s", first.Name, second.Name)
	}
	if first.Config == second.Config {
		t.Error("two clusters share a config")
	}
	if second.Kubeconfig != "b" {
		t.Errorf("the kubeconfig is %q", second.Kubeconfig)
	}
}

func TestTheFlagOutranksThePlanAndThePlanTheDefault(t *testing.T) {
	for _, test := range []struct{ flag, plan, want string }{{"flag", "plan", "flag"}, {"", "plan", "plan"}, {"", "", "default"}} {
		p := &plan.Plan{Cluster: plan.Cluster{Image: test.plan}}
		template := expect.Must(New(p, Options{Image: test.flag, DefaultImage: "default"}))
		if got := expect.Must(template.Next("")).Image; got != test.want {
			t.Errorf("%+v: got %s", test, got)
		}
	}
}
