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
	e, err := m.endpoint(ctx)
	return e.address, err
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
		return endpoint{}, err
	}
	published := engine.IsLocal(host) || host == m.Engine.Location.RemoteHost()
	for _, c := range containers {
		if inner, ok := listensAt(c, addresses, port, published); ok {
			name := containerName(c)
			// CI services get names that are too long for DNS, and the ID works too.
			if len(name) > 63 {
				name = c.ID[:12]
			}
			return endpoint{address: net.JoinHostPort(name, strconv.Itoa(inner)), container: name}, nil
		}
	}
	if !engine.IsLocal(host) && len(addresses) > 0 {
		// A service beside a Docker-in-Docker engine: nodes have a route to it,
		// but not its name.
		return endpoint{address: net.JoinHostPort(addresses[0].String(), strconv.Itoa(port))}, nil
	}
	return endpoint{}, fmt.Errorf("the kreg at %s is not a container of this engine, so nodes cannot find it: run it with `kreg up`, or say where they can with --node-address HOST:PORT", m.Registry.Address())
}

// listensAt reports whether the client reaches c at port: on one of c's own
// addresses, or as a published port. It returns the port inside c.
func listensAt(c container.Summary, addresses []net.IP, port int, published bool) (inner int, ok bool) {
	for _, p := range c.Ports {
		if published && int(p.PublicPort) == port && p.Type == "tcp" {
			return int(p.PrivatePort), true
		}
	}
	if c.NetworkSettings != nil {
		for _, network := range c.NetworkSettings.Networks {
			if slices.ContainsFunc(addresses, net.ParseIP(network.IPAddress).Equal) {
				return port, true
			}
		}
	}
	return 0, false
}

// join puts the registry's container on the networks of nodes.
func (m *Manager) join(ctx context.Context, e endpoint, nodes []Node) error {
	if e.container == "" {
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
		if err := m.Engine.Join(ctx, e.container, network); err != nil {
			return err
		}
	}
	return nil
}

// connect joins the registry to a cluster's network, and returns its endpoint.
// Unless NodeAddress is set, that is the one the cluster has, as long as it works.
func (m *Manager) connect(ctx context.Context, c Cluster) (endpoint, error) {
	e, err := m.endpoint(ctx)
	if err == nil {
		if err := m.join(ctx, e, c.Nodes); err != nil {
			return endpoint{}, err
		}
	}
	if m.NodeAddress != "" {
		return e, err
	}
	// A node that is not attached has no record, and wiring reports one that is too new.
	text, _ := m.Engine.Exec(ctx, c.Nodes[0].Name, nil, "cat", "/"+m.recordPath())
	before, _ := decodeRecord(text)
	if before.Endpoint == "" || before.Endpoint == e.address {
		return e, err
	}
	if m.allReach(ctx, c, before.Endpoint) != nil {
		m.Log.Warnf("the cluster %s no longer finds the registry at %s, so that address is not kept", c.Name, before.Endpoint)
		return e, err
	}
	m.Log.Infof("The cluster %s keeps finding the registry at %s; --node-address changes that", c.Name, before.Endpoint)
	return endpoint{address: before.Endpoint}, nil
}
