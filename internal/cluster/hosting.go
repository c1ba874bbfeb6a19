package cluster

import (
	"cmp"
	"context"
	"fmt"

	"go.yaml.in/yaml/v3"

	"github.com/kreg-dev/kreg/kindcfg"
)

const helpURL = "https://github.com/kreg-dev/kreg/blob/main/docs/clusters.md"

// Hosting returns the content of the local-registry-hosting ConfigMap, for
// nodes that find the registry at endpoint.
func (m *Manager) Hosting(endpoint string) kindcfg.Hosting {
	home := m.Registry.Home()
	return kindcfg.Hosting{
		Host:                     cmp.Or(home.Alias, home.Host()),
		HostFromContainerRuntime: home.Host(),
		HostFromClusterNetwork:   endpoint,
		Help:                     helpURL,
	}
}

func (m *Manager) applyConfigMap(ctx context.Context, c Cluster, endpoint string) error {
	configMap, err := m.Hosting(endpoint).ConfigMap()
	if err != nil {
		return err
	}
	// Validation would download the OpenAPI schema, which takes most of the time.
	_, err = m.Kubectl(ctx, c, configMap,
		"apply", "--server-side", "--force-conflicts", "--field-manager=kreg", "--validate=false", "-f", "-")
	if err != nil {
		return fmt.Errorf("applying the local-registry-hosting ConfigMap: %w\n"+
			"If the cluster %s never finished starting, delete it with `kreg cluster delete --name %[2]s`", err, c.Name)
	}
	return nil
}

// PublishedHosting returns what a cluster's ConfigMap says now.
func (m *Manager) PublishedHosting(ctx context.Context, c Cluster) (kindcfg.Hosting, error) {
	const field = `--output=jsonpath={.data.localRegistryHosting\.v1}`
	text, err := m.Kubectl(ctx, c, nil, "get", "--namespace=kube-public", "configmap/local-registry-hosting", field)
	if err != nil {
		return kindcfg.Hosting{}, err
	}
	var hosting kindcfg.Hosting
	if err := yaml.Unmarshal(text, &hosting); err != nil {
		return kindcfg.Hosting{}, fmt.Errorf("reading the local-registry-hosting ConfigMap: %w", err)
	}
	return hosting, nil
}
