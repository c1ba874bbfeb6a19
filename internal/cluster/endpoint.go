package cluster

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"

	"github.com/docker/docker/api/types/container"

	"github.com/kreg-dev/kreg/internal/host/engine"
)

// endpoint is where nodes find the registry.
type endpoint struct {
	address string
	// container, if set, must be on the nodes' network for address to resolve.
	container string
}

// Endpoint returns the HOST:PORT at which nodes and pods find the registry.
func (m *Manager) Endpoint(ctx context.Context) (string, error) {
	found, err := m.endpoint(ctx)
	return found.address, err
}

func (m *Manager) endpoint(ctx context.Context) (endpoint, error) {
	if m.NodeAddress != "" {
		if _, _, err := net.SplitHostPort(m.NodeAddress); err != nil {
			return endpoint{}, fmt.Errorf("--node-address takes HOST:PORT: %w", err)
		}
		return endpoint{address: m.NodeAddress}, nil
	}
	host, _, _ := net.SplitHostPort(m.Registry.Address())
	port := m.Registry.Home().Port
	addresses, _ := net.DefaultResolver.LookupIP(ctx, "ip4", host)
	containers, err := m.Engine.ContainerList(ctx, container.ListOptions{})
	if err != nil {
		return endpoint{}, fmt.Errorf("looking for the registry's container: %w", err)
	}
	published := engine.IsLocal(host) || host == m.Engine.Location.RemoteHost()
	for _, c := range containers {
		if inner, ok := listensAt(c, addresses, port, published); ok {
			name := dnsName(c)
			return endpoint{address: net.JoinHostPort(name, strconv.Itoa(inner)), container: name}, nil
		}
	}
	if !engine.IsLocal(host) && len(addresses) > 0 {
		// A service beside a Docker-in-Docker engine: nodes have a route to it,
		// but not its name.
		return endpoint{address: net.JoinHostPort(addresses[0].String(), strconv.Itoa(port))}, nil
	}
	return endpoint{}, fmt.Errorf("the kreg at %s is not a container of this engine, so nodes cannot find it: "+
		"run it with `kreg up`, or say where they can with --node-address HOST:PORT", m.Registry.Address())
}

// dnsName returns a name by which containers find c. CI services get names that
// are too long for DNS, and the short ID works too.
func dnsName(c container.Summary) string {
	const maxLabel = 63
	if name := engine.ContainerName(c); len(name) <= maxLabel {
		return name
	}
	return c.ID[:12]
}

// listensAt reports whether the client reaches c at port: on one of c's own
// addresses, or as a published port. It returns the port inside c.
func listensAt(c container.Summary, addresses []net.IP, port int, published bool) (inner int, ok bool) {
	for _, p := range c.Ports {
		if published && int(p.PublicPort) == port && p.Type == "tcp" {
			return int(p.PrivatePort), true
		}
	}
	if c.NetworkSettings == nil {
		return 0, false
	}
	for _, network := range c.NetworkSettings.Networks {
		if slices.ContainsFunc(addresses, net.ParseIP(network.IPAddress).Equal) {
			return port, true
		}
	}
	return 0, false
}

// join puts the registry's container on the networks of nodes.
func (m *Manager) join(ctx context.Context, registry endpoint, nodes []Node) error {
	if registry.container == "" {
		return nil
	}
	var networks []string
	for _, node := range nodes {
		if slices.Contains(node.networks, m.Engine.KindNetwork()) {
			networks = append(networks, m.Engine.KindNetwork())
		} else {
			networks = append(networks, node.networks...)
		}
	}
	slices.Sort(networks)
	for _, network := range slices.Compact(networks) {
		if err := m.Engine.Join(ctx, registry.container, network); err != nil {
			return err
		}
	}
	return nil
}

// connect joins the registry to a cluster's network, and returns its address there.
// Unless NodeAddress is set, that is the one the cluster has, as long as it works.
func (m *Manager) connect(ctx context.Context, c Cluster) (string, error) {
	found, findErr := m.endpoint(ctx)
	if err := m.join(ctx, found, c.Nodes); err != nil {
		return "", err
	}
	if m.NodeAddress != "" {
		return found.address, findErr
	}
	recorded, err := m.recordedWiring(ctx, c)
	if err != nil {
		return "", err
	}
	if recorded == nil || recorded.Endpoint == "" || recorded.Endpoint == found.address {
		return found.address, findErr
	}
	kept := recorded.Endpoint
	if m.allReach(ctx, c, kept) != nil {
		m.Log.Warnf("the cluster %s no longer finds the registry at %s, so that address is not kept", c.Name, kept)
		return found.address, findErr
	}
	m.Log.Infof("The cluster %s keeps finding the registry at %s; --node-address changes that", c.Name, kept)
	return kept, nil
}
