package run

import (
	"context"
	"net/url"
	"slices"

	"github.com/docker/docker/api/types/network"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/kreg-dev/kreg/internal/host/engine"
)

// APIServers returns the hosts of the clusters in the user's kubeconfig.
func APIServers() []string {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.MigrationRules = nil // They write files.
	// What is wrong with one file is for kubectl to say, and the others still load.
	config, _ := rules.Load()
	if config == nil {
		return nil
	}
	var hosts []string
	for _, cluster := range config.Clusters {
		if server, err := url.Parse(cluster.Server); err == nil {
			hosts = append(hosts, server.Hostname())
		}
	}
	slices.Sort(hosts)
	return hosts
}

// EngineAddresses returns the subnets of the kind network, and the engine's host
// if that is another machine.
func EngineAddresses(ctx context.Context, e *engine.Engine) []string {
	addresses := []string{e.Location.RemoteHost()}
	kind, _ := e.NetworkInspect(ctx, e.KindNetwork(), network.InspectOptions{}) // There may be none yet.
	for _, pool := range kind.IPAM.Config {
		addresses = append(addresses, pool.Subnet)
	}
	return addresses
}
