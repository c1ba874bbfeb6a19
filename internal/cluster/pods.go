package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/kreg-dev/kreg/internal/base/brief"
	"github.com/kreg-dev/kreg/internal/cluster/podwiring"
	"github.com/kreg-dev/kreg/internal/host/engine"
)

// mostNamed bounds the pods that one message names.
const mostNamed = 5

// restartAgentScript makes a node's agent read its files again.
const restartAgentScript = `systemctl daemon-reload && systemctl restart kreg-pods`

// agent runs one of the commands of a node's agent. Its error is the reason that the agent gave.
func (m *Manager) agent(ctx context.Context, node Node, command string) (string, error) {
	output, err := m.Exec(ctx, node, nil, "bash", "/"+podwiring.AgentPath, command)
	if exit, ok := errors.AsType[*engine.ExitError](err); ok && exit.Stderr != "" {
		return "", errors.New(strings.TrimSpace(exit.Stderr))
	}
	return strings.TrimSpace(string(output)), err
}

func (m *Manager) restartAgent(ctx context.Context, node Node) error {
	if _, err := m.shell(ctx, node, restartAgentScript, nil); err != nil {
		return fmt.Errorf("starting the unit kreg-pods: %w", err)
	}
	return nil
}

// CheckPods says why a new pod on a node that is wired for them would not reach the gateway.
func (m *Manager) CheckPods(ctx context.Context, node Node) error {
	_, err := m.agent(ctx, node, "check-pods")
	return err
}

// CheckSeal reports whether a node that is wired for pods is sealed. It fails unless that is as the daemon says.
func (m *Manager) CheckSeal(ctx context.Context, node Node) (sealed bool, err error) {
	state, err := m.agent(ctx, node, "check-seal")
	return state == "sealed", err
}

// ensurePods starts a node's wiring for pods again if it does not work. That it
// still does not is an error only if it was asked for now.
func (m *Manager) ensurePods(ctx context.Context, node Node) error {
	check := func() error {
		if err := m.CheckPods(ctx, node); err != nil {
			return err
		}
		_, err := m.CheckSeal(ctx, node)
		return err
	}
	broken := check()
	if broken == nil {
		return nil
	}
	m.Log.Debugf("Restarting containerd and kreg-pods on %s, since %v", node.Name, broken)
	if err := m.RestartContainerd(context.WithoutCancel(ctx), node); err != nil {
		return err
	}
	if err := m.restartAgent(ctx, node); err != nil {
		return err
	}
	broken = check()
	if broken == nil {
		return nil
	}
	if m.Pods == nil {
		m.Log.Warnf("the pods on %s do not go through kreg: %v", node.Name, broken)
		return nil
	}
	return fmt.Errorf("its pods are not wired: %w\nTo do without, use --pods=false", broken)
}

// AwaitPods returns when the running nodes that are wired for pods have done as
// the daemon says now: they are sealed if the cluster is offline, and otherwise open.
func (m *Manager) AwaitPods(ctx context.Context, c Cluster) error {
	return m.eachRunningNode(ctx, c.Nodes, func(node Node) error {
		wired, err := m.hasAgent(ctx, node)
		if err != nil || !wired {
			return err
		}
		_, err = m.agent(ctx, node, "await")
		return err
	})
}

// PodsWired reports whether every node of a cluster is wired for pods.
func (m *Manager) PodsWired(ctx context.Context, c Cluster) (bool, error) {
	for _, node := range c.Nodes {
		wired, err := m.hasAgent(ctx, node)
		if err != nil || !wired {
			return false, err
		}
	}
	return true, nil
}

func (m *Manager) hasAgent(ctx context.Context, node Node) (bool, error) {
	_, err := m.Engine.ReadFile(ctx, node.Name, "/"+podwiring.AgentPath)
	if engine.IsNotFound(err) {
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("asking the engine whether the node %s is wired for pods: %w", node.Name, err)
	}
	return true, nil
}

// UnwiredPods returns, as NAMESPACE/NAME and sorted, the pods that have a running container from
// before the cluster was wired for pods. They have neither the CA nor the registries.conf drop-in.
func (m *Manager) UnwiredPods(ctx context.Context, c Cluster) ([]string, error) {
	var mu sync.Mutex
	var pods []string
	err := m.eachRunningNode(ctx, c.Nodes, func(node Node) error {
		names, err := m.agent(ctx, node, "unwired")
		mu.Lock()
		defer mu.Unlock()
		pods = append(pods, strings.Fields(names)...)
		return err
	})
	slices.Sort(pods)
	return slices.Compact(pods), err
}

// OldPods is UnwiredPods without kind's own, which call no outside host. It returns a short list, or "".
func (m *Manager) OldPods(ctx context.Context, c Cluster) (string, error) {
	pods, err := m.UnwiredPods(ctx, c)
	pods = slices.DeleteFunc(pods, func(pod string) bool {
		return strings.HasPrefix(pod, "kube-system/") || strings.HasPrefix(pod, "local-path-storage/")
	})
	return brief.List(pods, mostNamed), err
}

func (m *Manager) warnOfOldPods(ctx context.Context, c Cluster) error {
	pods, err := m.OldPods(ctx, c)
	if pods != "" {
		m.Log.Warnf("these pods do not trust kreg's CA until they are made again: %s", pods)
	}
	return err
}
