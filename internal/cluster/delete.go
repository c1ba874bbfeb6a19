package cluster

import (
	"context"
)

// Delete removes a cluster and its kubeconfig entry, and reports whether it
// was there.
func (m *Manager) Delete(ctx context.Context, name, kubeconfig string) (found bool, err error) {
	kind, err := m.kind()
	if err != nil {
		return false, err
	}
	unlock, err := m.lock(ctx, name)
	if err != nil {
		return false, err
	}
	defer unlock()
	containers, err := m.kindContainers(ctx)
	if err != nil {
		return false, err
	}
	if err := kind.Delete(name, kubeconfig); err != nil {
		return false, err
	}
	return len(containers[name]) > 0, nil
}
