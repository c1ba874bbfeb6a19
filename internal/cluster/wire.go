package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kreg-dev/kreg/containerd"
	"github.com/kreg-dev/kreg/internal/api/client"
)

// Attach wires a cluster that exists. It returns nil only when every node has
// reached the registry.
func (m *Manager) Attach(ctx context.Context, name string) (Cluster, error) {
	unlock, err := m.lock(ctx, name)
	if err != nil {
		return Cluster{}, err
	}
	defer unlock()
	return m.attach(ctx, name, containerd.Legacy{})
}

func (m *Manager) attach(ctx context.Context, name string, legacy containerd.Legacy) (Cluster, error) {
	c, err := m.Get(ctx, name)
	if err != nil {
		return Cluster{}, err
	}
	if at := slices.IndexFunc(c.Nodes, func(node Node) bool { return !node.Running }); at >= 0 {
		return Cluster{}, fmt.Errorf("the node %s is not running: start it with `docker start %[1]s`, or delete the cluster", c.Nodes[at].Name)
	}
	e, err := m.connect(ctx, c)
	if err != nil {
		return Cluster{}, err
	}
	want, err := m.wiring(ctx, m.Project)
	if err != nil {
		return Cluster{}, err
	}
	want.Endpoint, want.Legacy = e.address, legacy

	// A node that cannot reach the registry is better off as it is.
	if err := m.allReach(ctx, c, e.address); err != nil {
		return Cluster{}, fmt.Errorf("%w\nIf nodes find the registry elsewhere, say where with --node-address", err)
	}
	err = eachNode(c.Nodes, func(node Node) error {
		plan, err := m.wire(ctx, node, want)
		if err == nil && node.Name == c.Nodes[0].Name {
			m.explain(c, plan)
		}
		return err
	})
	if err != nil {
		return Cluster{}, err
	}
	c.Project = m.Project
	return c, m.applyConfigMap(ctx, c, e.address)
}

func (m *Manager) explain(c Cluster, plan Plan) {
	if plan.previous != "" {
		m.Log.Infof("The cluster %s no longer pulls through %s", c.Name, plan.previous)
	}
	if len(plan.Foreign) > 0 {
		m.Log.Warnf("the cluster %s has its own hosts.toml for %s, so those pulls bypass kreg, even offline: remove the files, or list the hosts under direct: in kreg.yaml",
			c.Name, strings.Join(plan.Foreign, ", "))
	}
}

// Rewire refreshes all attached clusters, and returns them.
func (m *Manager) Rewire(ctx context.Context) ([]Cluster, error) {
	clusters, err := m.Attached(ctx)
	if err != nil {
		return nil, err
	}
	return clusters, m.Refresh(ctx, clusters)
}

// Refresh brings attached clusters, and all mounted folders, up to date with the
// pins and settings of the project that each belongs to.
func (m *Manager) Refresh(ctx context.Context, clusters []Cluster) error {
	errs := []error{m.refreshMounts(ctx)}
	for _, c := range clusters {
		errs = append(errs, m.refresh(ctx, c))
	}
	return errors.Join(errs...)
}

func (m *Manager) refresh(ctx context.Context, c Cluster) error {
	unlock, err := m.lock(ctx, c.Name)
	if err != nil {
		return err
	}
	defer unlock()
	// Another project may have attached the cluster since it was listed.
	project, attached, err := m.owner(ctx, c)
	if err != nil {
		return err
	}
	if !attached {
		return nil
	}
	return m.rewire(ctx, c, project)
}

// Assign makes an attached cluster belong to project. Its nodes keep the tags
// that they have resolved; see [Manager.Forget].
func (m *Manager) Assign(ctx context.Context, c Cluster, project string) error {
	unlock, err := m.lock(ctx, c.Name)
	if err != nil {
		return err
	}
	defer unlock()
	return m.rewire(ctx, c, project)
}

func (m *Manager) rewire(ctx context.Context, c Cluster, project string) error {
	want, err := m.wiring(ctx, project)
	if err != nil {
		return err
	}
	for _, node := range c.Nodes {
		if !node.Running {
			m.Log.Warnf("the node %s is not running, so its wiring may be out of date: run `kreg up` once it is", node.Name)
		}
	}
	return m.eachRunningNode(ctx, c.Nodes, func(node Node) error {
		_, err := m.wire(ctx, node, want)
		return err
	})
}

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
	plan, _, err := m.plan(ctx, node, want)
	return plan, err
}

func (m *Manager) plan(ctx context.Context, node Node, want containerd.Wiring) (Plan, files, error) {
	have, err := m.readFiles(ctx, node)
	if err != nil {
		return Plan{}, nil, err
	}
	details, err := m.Engine.ContainerInspect(ctx, node.Name)
	if err != nil {
		return Plan{}, nil, err
	}
	want.Cluster = node.Cluster
	if want.Endpoint == "" && have[m.recordPath()] == nil {
		e, err := m.endpoint(ctx)
		if err != nil {
			return Plan{}, nil, err
		}
		want.Endpoint = e.address
	}
	plan, err := newPlan(have, details.Config.Env, want, m.recordPath())
	return plan, have, err
}

// wire makes one node's files what want says.
func (m *Manager) wire(ctx context.Context, node Node, want containerd.Wiring) (Plan, error) {
	plan, have, err := m.plan(ctx, node, want)
	if err == nil && len(plan.adopt) > 0 {
		// The empty write makes the folder the node's own before it is added to.
		if err = m.writeFiles(ctx, node, nil, nil); err == nil {
			_, err = m.Engine.Exec(ctx, node.Name, nil, append([]string{"sh", "-c", adoptScript, "sh"}, plan.adopt...)...)
		}
		if err == nil {
			plan, have, err = m.plan(ctx, node, want)
		}
	}
	if err != nil || len(plan.write)+len(plan.remove) == 0 {
		return plan, err
	}
	// A config that is written but not loaded would pass for a working one.
	ctx = context.WithoutCancel(ctx)
	if err := m.writeFiles(ctx, node, plan.write, plan.remove); err != nil || (!plan.Config() && !plan.Proxy()) {
		return plan, err
	}
	m.Log.Debugf("Restarting containerd on %s", node.Name)
	if err := m.RestartContainerd(ctx, node); err != nil {
		undo := m.writeFiles(ctx, node, files{configPath: have[configPath]}, []string{m.recordPath(), noProxyPath})
		return plan, errors.Join(fmt.Errorf("its old configuration was put back, since %w", err), undo, m.RestartContainerd(ctx, node))
	}
	return plan, nil
}

// restartScript fails when the CRI plugin does, which containerd survives.
// Containers keep running through a restart.
const restartScript = `systemctl daemon-reload && systemctl restart containerd &&
ctr plugins ls | grep -Eq '^io.containerd.grpc.v1 +cri .* ok' && exit
journalctl -u containerd --no-pager -o cat -n 200 | grep -iE 'invalid|failed to load' | tail -n 3 >&2; exit 1`

// RestartContainerd makes a node's containerd read its config.toml again.
func (m *Manager) RestartContainerd(ctx context.Context, node Node) error {
	if _, err := m.Engine.Exec(ctx, node.Name, nil, "sh", "-c", restartScript); err != nil {
		return fmt.Errorf("containerd did not come back from a restart: %w", err)
	}
	return nil
}
