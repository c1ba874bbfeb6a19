package cluster

import (
	"context"
	"errors"
	"time"

	"github.com/kreg-dev/kreg/containerd"
)

// busyTimeout is how long TryAttach waits for another kreg.
const busyTimeout = 200 * time.Millisecond

// ErrBusy is the error of [Manager.TryAttach] while another kreg works on the cluster.
var ErrBusy = errors.New("another kreg is working on it")

// TryAttach is like [Manager.Attach], for a caller that the other kreg may be waiting for.
func (m *Manager) TryAttach(ctx context.Context, name string) (Cluster, error) {
	brief, cancel := context.WithTimeout(ctx, busyTimeout)
	defer cancel()
	unlock, err := m.lock(brief, name)
	if errors.Is(err, context.DeadlineExceeded) {
		return Cluster{}, ErrBusy
	}
	if err != nil {
		return Cluster{}, err
	}
	defer unlock()
	return m.attach(ctx, name, containerd.Legacy{})
}

// OtherRegistry returns the host of another kreg that a running node is wired to, or "".
func (m *Manager) OtherRegistry(ctx context.Context, node Node) (string, error) {
	plan, err := m.Check(ctx, node, m.Project)
	return plan.previous, err
}
