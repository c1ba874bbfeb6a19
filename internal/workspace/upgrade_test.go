package workspace

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/kreg-dev/kreg/internal/operator/upgrade"
	"github.com/kreg-dev/kreg/internal/operator/upgrade/outcome"
	"github.com/kreg-dev/kreg/internal/operator/upgrade/pathcluster"
	"github.com/kreg-dev/kreg/internal/operator/upgrade/plan"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/fakeengine"
)

func TestAnUpgradesDryRunNamesAnImageThatWasNeverLoaded(t *testing.T) {
	const loaded, forgotten = "quay.io/t/operator:loaded", "quay.io/t/operator:dev"
	m := newMachine(t)
	m.engine.AddImage(fakeengine.Image{Tags: []string{loaded, forgotten}})
	m.push(loaded)
	dir := expect.Files(t, m.project(), map[string]string{
		"op.yaml": "{apiVersion: v1, kind: Pod, metadata: {name: op}, spec: {containers: [{name: manager, image: op}]}}",
	})
	flags := plan.Simple{From: []string{dir + "/op.yaml"}, To: dir + "/op.yaml", FromImage: loaded, Image: forgotten}
	options := upgrade.Options{Plan: expect.Must(flags.Plan(t.Context())), DryRun: true}

	result(m, dir, func(ctx context.Context, w *Workspace) (*outcome.Report, error) {
		return w.TestUpgrade(ctx, options, pathcluster.Options{Prefix: "up"})
	})
	messages := m.messages()
	expect.Contains(t, messages, "it was never loaded: run `kreg load "+forgotten+"`")
	expect.Equal(t, "mentions of the loaded image", strings.Count(messages, loaded), 0)
}

func TestAnUpgradesClusterGetsThePlansOLM(t *testing.T) {
	r := newOLMRig(t)
	expect.Files(t, r.dir, map[string]string{"op.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: op}}"})
	flags := plan.Simple{From: []string{r.dir + "/op.yaml"}, To: r.dir + "/op.yaml"}
	options := upgrade.Options{Plan: expect.Must(flags.Plan(t.Context()))}
	options.Plan.Cluster.OLM = "v1@1.77.0"

	report := result(r.machine, r.dir, func(ctx context.Context, w *Workspace) (*outcome.Report, error) {
		return w.TestUpgrade(ctx, options, pathcluster.Options{Prefix: "up"})
	})
	expect.Contains(t, fmt.Sprint(report.Paths), "v1.77.0/operator-controller.yaml: there is no such file")
}
