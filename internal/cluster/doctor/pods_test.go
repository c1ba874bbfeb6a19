package doctor

import (
	"testing"

	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/fakeengine"
)

func TestPodsAndSeal(t *testing.T) {
	r := newRunningRig(t)
	findings := func(fix bool) map[string]Finding {
		d := r.Doctor
		d.Fix = fix
		byLink := map[string]Finding{}
		for _, finding := range expect.Must(d.Run(t.Context())).Findings {
			byLink[finding.Link] = finding
		}
		return byLink
	}
	answer := func(command string, result fakeengine.Result) {
		r.fake.Edit("dev-worker", func(c *fakeengine.Container) {
			c.Exec = func(args []string, _ []byte) *fakeengine.Result {
				if fakeengine.AgentCommand(args) != command {
					return nil
				}
				return &result
			}
		})
	}
	expect.Equal(t, "the link without the wiring", findings(false)["pods"].Status, "")

	withPods := *r.Clusters
	withPods.Pods = new(true)
	expect.Must(withPods.Attach(t.Context(), "dev"))
	expect.Contains(t, findings(false)["seal"].Evidence, "open")

	r.fake.Edit("dev-worker", func(c *fakeengine.Container) { delete(c.Files, "/etc/kreg-pods/headers") })
	expect.Equal(t, "remedy", findings(false)["pods"].Remedy, "kreg cluster attach --pods --name dev")
	expect.Equal(t, "status", findings(true)["pods"].Status, Fixed)

	answer("unwired", fakeengine.Result{Stdout: "default/web\n"})
	old := findings(false)["pods"]
	expect.Equal(t, "status", old.Status, Warning)
	expect.Contains(t, old.Evidence, "default/web")

	answer("check-seal", fakeengine.Result{Stderr: "the iptables rules of the seal have been changed", Code: 1})
	broken := findings(true)["seal"]
	expect.Equal(t, "status", broken.Status, Failed)
	expect.Contains(t, broken.Evidence, "dev-worker", "have been changed", "fixing that failed")
}
