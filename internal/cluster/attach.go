package cluster

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/kreg-dev/kreg/containerd"
)

// Attach wires a cluster that exists, for the manager's project. It returns nil
// only when every node has reached the registry.
func (m *Manager) Attach(ctx context.Context, name string) (Cluster, error) {
	unlock, err := m.lock(ctx, name)
	if err != nil {
		return Cluster{}, err
	}
	defer unlock()
	return m.attach(ctx, name, containerd.Legacy{})
}

func (m *Manager) attach(ctx context.Context, name string, legacy containerd.Legacy) (Cluster, error) {
	c, err := m.getRunning(ctx, name)
	if err != nil {
		return Cluster{}, err
	}
	address, err := m.connect(ctx, c)
	if err != nil {
		return Cluster{}, err
	}
	want, err := m.wiring(ctx, m.Project)
	if err != nil {
		return Cluster{}, err
	}
	want.Endpoint = address
	want.Legacy = legacy

	// A node that cannot reach the registry is better off as it is.
	if err := m.allReach(ctx, c, address); err != nil {
		return Cluster{}, fmt.Errorf("%w\nIf nodes find the registry elsewhere, say where with --node-address", err)
	}
	if err := m.wireAll(ctx, c, want); err != nil {
		return Cluster{}, err
	}
	if err := m.applyConfigMap(ctx, c, address); err != nil {
		return Cluster{}, err
	}
	if m.Pods != nil && *m.Pods {
		if err := m.warnOfOldPods(ctx, c); err != nil {
			return Cluster{}, err
		}
	}
	c.Project = m.Project
	return c, nil
}

func (m *Manager) getRunning(ctx context.Context, name string) (Cluster, error) {
	c, err := m.Get(ctx, name)
	if err != nil {
		return Cluster{}, err
	}
	for _, node := range c.Nodes {
		if !node.Running {
			return Cluster{}, fmt.Errorf("the node %s is not running: start it with `%s start %[1]s`, or delete the cluster",
				node.Name, m.Engine.Program())
		}
	}
	return c, nil
}

func (m *Manager) wireAll(ctx context.Context, c Cluster, want containerd.Wiring) error {
	return eachNode(c.Nodes, func(node Node) error {
		plan, err := m.wire(ctx, node, want)
		if err != nil {
			return err
		}
		if node.Name == c.Nodes[0].Name {
			m.explain(c, plan)
		}
		if !plan.pods.wired {
			return nil
		}
		return m.ensurePods(ctx, node)
	})
}

func (m *Manager) explain(c Cluster, plan Plan) {
	if plan.previous != "" {
		m.Log.Infof("The cluster %s no longer pulls through %s", c.Name, plan.previous)
	}
	if len(plan.Foreign) > 0 {
		m.Log.Warnf("the cluster %s has its own hosts.toml for %s, so those pulls bypass kreg, even offline: "+
			"remove the files, or list the hosts under direct: in kreg.yaml",
			c.Name, strings.Join(plan.Foreign, ", "))
	}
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
	recorded, err := m.recordedWiring(ctx, c)
	if err != nil {
		return err
	}
	if recorded == nil {
		return nil
	}
	return m.rewire(ctx, c, recorded.Project)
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
			m.Log.Warnf("the node %s is not running, so its wiring may be out of date: run `kreg up` once it is",
				node.Name)
		}
	}
	return m.eachRunningNode(ctx, c.Nodes, func(node Node) error {
		plan, err := m.wire(ctx, node, want)
		if err != nil || !plan.pods.wired {
			return err
		}
		if _, err := m.agent(ctx, node, "await"); err != nil {
			m.Log.Warnf("the pods and the seal of %s may be out of date (%v): run `kreg doctor`", node.Name, err)
		}
		return nil
	})
}
