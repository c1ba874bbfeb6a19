package workspace

import (
	"context"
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
