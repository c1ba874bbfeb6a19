package engine

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/docker/docker/api/types/network"
)

const (
	mtuOption        = "com.docker.network.driver.mtu"
	masqueradeOption = "com.docker.network.bridge.enable_ip_masquerade"
	// kindSubnet is the one that kind derives from the name "kind".
	kindSubnet = "fc00:f853:ccd:e793::/64"
	defaultMTU = 1500
)

// KindNetwork returns the name of the network that kind puts its nodes on.
func (e *Engine) KindNetwork() string {
	if e.Podman {
		return cmp.Or(os.Getenv("KIND_EXPERIMENTAL_PODMAN_NETWORK"), "kind")
	}
	return cmp.Or(os.Getenv("KIND_EXPERIMENTAL_DOCKER_NETWORK"), "kind")
}

// EnsureKindNetwork makes the network as kind would, unless it exists. kind
// takes whatever network it finds under that name, so a plainer one would break
// IPv6 clusters and hosts with a small MTU.
func (e *Engine) EnsureKindNetwork(ctx context.Context) error {
	name := e.KindNetwork()
	if existing, err := e.networksNamed(ctx, name); err != nil || len(existing) > 0 {
		return err
	}
	options := map[string]string{}
	if !e.Podman { // podman refuses options that it does not know.
		options[masqueradeOption] = "true"
	}
	if mtu := e.mtu(ctx, network.NetworkBridge); mtu != "" {
		options[mtuOption] = mtu
	}
	ipv6 := true
	created, err := e.NetworkCreate(ctx, name, network.CreateOptions{
		Driver: "bridge", Options: options, EnableIPv6: &ipv6,
		IPAM: &network.IPAM{Config: []network.IPAMConfig{{Subnet: kindSubnet}}},
	})
	if err != nil {
		// Either something else has just made it, or IPv6 is not to be had.
		if existing, _ := e.networksNamed(ctx, name); len(existing) > 0 {
			return nil
		}
		created, err = e.NetworkCreate(ctx, name, network.CreateOptions{Driver: "bridge", Options: options})
	}
	existing, listErr := e.networksNamed(ctx, name)
	switch {
	case err != nil && len(existing) == 0:
		return fmt.Errorf("creating the %s network: %w", name, err)
	case err == nil && len(existing) > 1 && existing[0].ID != created.ID:
		// Before API 1.44, two clients can make networks of one name.
		return e.NetworkRemove(ctx, created.ID)
	}
	return listErr
}

// CheckMTU returns an error when the kind network's packets are larger than
// those of the engine's default bridge, which makes big downloads hang.
func (e *Engine) CheckMTU(ctx context.Context) error {
	name := e.KindNetwork()
	want, _ := strconv.Atoi(e.mtu(ctx, network.NetworkBridge))
	have, _ := strconv.Atoi(e.mtu(ctx, name))
	if want, have = cmp.Or(want, defaultMTU), cmp.Or(have, defaultMTU); have > want {
		return fmt.Errorf("the %s network has MTU %d but the engine's default bridge has %d, so large downloads may hang", name, have, want)
	}
	return nil
}

// MTURemedy is what mends the error of CheckMTU.
func (e *Engine) MTURemedy() string {
	return fmt.Sprintf("delete the clusters, then run `kreg down && docker network rm %s && kreg up`", e.KindNetwork())
}

// Join connects a container to a network, unless it is there already.
func (e *Engine) Join(ctx context.Context, container, networkName string) error {
	joined := func() bool {
		c, err := e.ContainerInspect(ctx, container)
		return err == nil && c.NetworkSettings != nil && c.NetworkSettings.Networks[networkName] != nil
	}
	if joined() {
		return nil
	}
	if err := e.NetworkConnect(ctx, networkName, container, nil); err != nil && !joined() {
		return fmt.Errorf("connecting the container %s to the %s network: %w", strings.TrimPrefix(container, "/"), networkName, err)
	}
	return nil
}

func (e *Engine) mtu(ctx context.Context, name string) string {
	found, _ := e.NetworkInspect(ctx, name, network.InspectOptions{})
	return found.Options[mtuOption]
}

// networksNamed returns the oldest first.
func (e *Engine) networksNamed(ctx context.Context, name string) ([]network.Summary, error) {
	all, err := e.NetworkList(ctx, network.ListOptions{})
	all = slices.DeleteFunc(all, func(n network.Summary) bool { return n.Name != name })
	slices.SortFunc(all, func(a, b network.Summary) int { return a.Created.Compare(b.Created) })
	return all, err
}
