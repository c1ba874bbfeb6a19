package cluster

import (
	"context"
)

// Delete removes a cluster and its kubeconfig entry, and reports whether it
// was there.
func (m *Manager) Delete(ctx context.Context, name, kubeconfig string) (bool, error) {
	provider, err := m.provider()
	if err != nil {
		return false, err
	}
	unlock, err := m.lock(ctx, name)
	if err != nil {
		return false, err
	}
	defer unlock()
	_, missing := m.Get(ctx, name)
	return missing == nil, kindError(provider.Delete(name, kubeconfig))
}
