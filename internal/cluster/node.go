package cluster

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/docker/docker/api/types/container"
	"sigs.k8s.io/kind/pkg/cluster/constants"

	"github.com/kreg-dev/kreg/containerd"
	"github.com/kreg-dev/kreg/internal/base/parallel"
	"github.com/kreg-dev/kreg/internal/host/engine"
)

// Node is a container that runs a kubelet.
type Node struct {
	Name         string
	Cluster      string
	ControlPlane bool
	Running      bool

	networks []string
	// hostsMount is the source of a mount at containerd.HostsDir.
	hostsMount string
}

func newNode(c container.Summary) Node {
	node := Node{
		Name:         engine.ContainerName(c),
		Cluster:      c.Labels[clusterLabel],
		ControlPlane: c.Labels[roleLabel] == constants.ControlPlaneNodeRoleValue,
		Running:      c.State == container.StateRunning,
	}
	if c.NetworkSettings != nil {
		node.networks = slices.Sorted(maps.Keys(c.NetworkSettings.Networks))
	}
	for _, mount := range c.Mounts {
		if mount.Destination == containerd.HostsDir {
			node.hostsMount = mount.Source
		}
	}
	return node
}

// Exec runs a program on a node, once the node has booted, and returns its
// standard output. A nil stdin gives it none.
func (m *Manager) Exec(ctx context.Context, node Node, stdin []byte, command ...string) ([]byte, error) {
	if err := m.awaitBoot(ctx, node); err != nil {
		return nil, err
	}
	return m.Engine.Exec(ctx, node.Name, stdin, command...)
}

// bootTime is longer than any node takes to boot. The log of one that has run
// for longer is not read, since it may have been rotated.
const bootTime = 2 * time.Minute

// bootedLine is the sign that kind itself waits for.
var bootedLine = regexp.MustCompile(`Reached target .*Multi-User System|detected cgroup v1`)

// awaitBoot returns when an exec can do no harm. On cgroup v2, a process that
// arrives in a node's root cgroup too early stops the node from booting.
func (m *Manager) awaitBoot(ctx context.Context, node Node) error {
	for deadline := time.Now().Add(bootTime); time.Now().Before(deadline); {
		details, err := m.Engine.ContainerInspect(ctx, node.Name)
		if err != nil {
			return err
		}
		if !details.State.Running {
			return errors.New("it is not running")
		}
		started, _ := time.Parse(time.RFC3339Nano, details.State.StartedAt)
		if time.Since(started) > bootTime {
			return nil
		}
		booted, err := m.logShowsBoot(ctx, details)
		if err != nil {
			return fmt.Errorf("reading its log to see that it has booted: %w", err)
		}
		if booted {
			return nil
		}
		time.Sleep(100 * time.Millisecond)
	}
	return fmt.Errorf("it has not booted in %s: see `%s logs %s`", bootTime, m.Engine.Program(), node.Name)
}

func (m *Manager) logShowsBoot(ctx context.Context, node container.InspectResponse) (bool, error) {
	options := container.LogsOptions{ShowStdout: true, ShowStderr: true}
	// The log of a node that was restarted also has its earlier boots.
	if stopped, _ := time.Parse(time.RFC3339Nano, node.State.FinishedAt); !stopped.IsZero() {
		options.Since = node.State.FinishedAt
	}
	log, err := m.Engine.ContainerLogs(ctx, node.ID, options)
	if err != nil {
		return false, err
	}
	defer log.Close()
	return bootedLine.MatchReader(bufio.NewReader(log)), nil
}

// nodeState is what has become of a node since it was listed.
type nodeState int

const (
	// nodeUnknown means that the engine did not say.
	nodeUnknown nodeState = iota
	nodeRunning
	nodeStopped
	nodeDeleted
)

func (m *Manager) stateOf(ctx context.Context, node Node) nodeState {
	details, err := m.Engine.ContainerInspect(ctx, node.Name)
	switch {
	case engine.IsNotFound(err):
		return nodeDeleted
	case err != nil:
		return nodeUnknown
	case details.State.Status == container.StateRemoving, details.State.Status == container.StateDead:
		return nodeDeleted
	case details.State.Running:
		return nodeRunning
	default:
		return nodeStopped
	}
}

// eachNode calls do for all nodes at once, and reports every failure.
func eachNode(nodes []Node, do func(Node) error) error {
	_, errs := parallel.Map(len(nodes), nodes, func(node Node) (struct{}, error) {
		if err := do(node); err != nil {
			return struct{}{}, fmt.Errorf("node %s: %w", node.Name, err)
		}
		return struct{}{}, nil
	})
	return errors.Join(errs...)
}

// eachRunningNode is like eachNode, but skips the nodes that are stopped, or that
// get stopped or deleted meanwhile.
func (m *Manager) eachRunningNode(ctx context.Context, nodes []Node, do func(Node) error) error {
	return eachNode(nodes, func(node Node) error {
		if !node.Running {
			return nil
		}
		err := do(node)
		if err == nil {
			return nil
		}
		if state := m.stateOf(ctx, node); state == nodeStopped || state == nodeDeleted {
			return nil
		}
		return err
	})
}
