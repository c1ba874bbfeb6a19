package cluster

import (
	"context"
	"errors"
	"fmt"

	"github.com/kreg-dev/kreg/containerd"
	"github.com/kreg-dev/kreg/internal/api/client"
)

// wiring returns what a project's pins and settings ask of each of its nodes.
func (m *Manager) wiring(ctx context.Context, project string) (containerd.Wiring, error) {
	registry := m.Registry.With(client.Session{Project: project})
	status, err := registry.Status(ctx)
	if err != nil {
		return containerd.Wiring{}, err
	}
	settings, err := registry.Settings(ctx)
	if err != nil {
		return containerd.Wiring{}, err
	}
	return containerd.Wiring{
		Host:    registry.Home().Host(),
		Project: project,
		// The real registry could give other bytes than a pin does.
		Fallback: !status.Offline && status.Pins == 0,
		Direct:   settings.Direct,
	}, nil
}

// Check returns what wiring a node for project would change on it.
func (m *Manager) Check(ctx context.Context, node Node, project string) (Plan, error) {
	want, err := m.wiring(ctx, project)
	if err != nil {
		return Plan{}, err
	}
	return m.plan(ctx, node, want)
}

// plan compares a node with want. An empty Endpoint in want keeps the node's.
func (m *Manager) plan(ctx context.Context, node Node, want containerd.Wiring) (Plan, error) {
	have, err := m.readFiles(ctx, node)
	if err != nil {
		return Plan{}, err
	}
	details, err := m.Engine.ContainerInspect(ctx, node.Name)
	if err != nil {
		return Plan{}, err
	}
	want.Cluster = node.Cluster
	// A record that is missing or damaged has no address to keep.
	recorded, _ := decodeRecord(have[m.recordPath()])
	if want.Endpoint == "" && recorded.Endpoint == "" {
		want.Endpoint, err = m.Endpoint(ctx)
		if err != nil {
			return Plan{}, err
		}
	}
	plan, err := newPlan(have, details.Config.Env, want, m.recordPath())
	if err != nil {
		return Plan{}, err
	}
	plan.planPods(have, want, m.Pods)
	return plan, nil
}

// wire makes one node's files what want says, and returns what that took.
func (m *Manager) wire(ctx context.Context, node Node, want containerd.Wiring) (Plan, error) {
	plan, err := m.plan(ctx, node, want)
	if err != nil {
		return Plan{}, err
	}
	if len(plan.adopt) > 0 {
		if err := m.adoptHosts(ctx, node, plan.adopt); err != nil {
			return Plan{}, err
		}
		plan, err = m.plan(ctx, node, want)
		if err != nil {
			return Plan{}, err
		}
	}
	// A config that is written but not loaded would pass for a working one.
	if err := m.apply(context.WithoutCancel(ctx), node, plan); err != nil {
		return Plan{}, err
	}
	return plan, nil
}

// apply carries out a plan, and undoes it if containerd refuses the result.
func (m *Manager) apply(ctx context.Context, node Node, plan Plan) error {
	if len(plan.write) == 0 && len(plan.remove) == 0 {
		return nil
	}
	if plan.pods.unwire {
		if _, err := m.agent(ctx, node, "remove"); err != nil {
			return fmt.Errorf("undoing the wiring of its pods: %w", err)
		}
	}
	if err := m.writeFiles(ctx, node, plan.write, plan.remove); err != nil {
		return err
	}
	if plan.pods.stale {
		if err := m.restartAgent(ctx, node); err != nil {
			return err
		}
	}
	if !plan.Config() && !plan.Proxy() && !plan.pods.restart {
		return nil
	}
	m.Log.Debugf("Restarting containerd on %s", node.Name)
	err := m.RestartContainerd(ctx, node)
	if err == nil {
		return nil
	}
	undoErr := m.writeFiles(ctx, node, files{configPath: plan.oldConfig}, []string{m.recordPath(), noProxyPath})
	restartErr := m.RestartContainerd(ctx, node)
	return errors.Join(fmt.Errorf("its old configuration was put back, since %w", err), undoErr, restartErr)
}

// restartScript fails when the CRI plugin does, which containerd survives.
// Containers keep running through a restart.
const restartScript = `systemctl daemon-reload && systemctl restart containerd &&
ctr plugins ls | grep -Eq '^io.containerd.grpc.v1 +cri .* ok' && exit
journalctl -u containerd --no-pager -o cat -n 200 | grep -iE 'invalid|failed to load' | tail -n 3 >&2; exit 1`

// RestartContainerd makes a node's containerd read its config.toml again.
func (m *Manager) RestartContainerd(ctx context.Context, node Node) error {
	if _, err := m.shell(ctx, node, restartScript, nil); err != nil {
		return fmt.Errorf("containerd did not come back from a restart: %w", err)
	}
	return nil
}
