package engine

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"

	"github.com/docker/docker/api/types/network"
)

const (
	mtuOption        = "com.docker.network.driver.mtu"
	podmanMTUOption  = "mtu" // podman takes Docker's name, and reports this one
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
	before, err := e.networksNamed(ctx, name)
	if err != nil {
		return err
	}
	if len(before) > 0 {
		return nil
	}
	id, createErr := e.createKindNetwork(ctx, name)
	after, err := e.networksNamed(ctx, name)
	if createErr != nil && len(after) == 0 {
		return fmt.Errorf("creating the %s network: %w", name, createErr)
	}
	if err != nil {
		return err
	}
	// Before API 1.44, two clients can make networks of one name.
	if id != "" && len(after) > 1 && after[0].ID != id {
		return e.NetworkRemove(ctx, id)
	}
	return nil
}

// createKindNetwork returns the ID of the network, or "" if it made none.
func (e *Engine) createKindNetwork(ctx context.Context, name string) (string, error) {
	ipv4 := network.CreateOptions{Driver: "bridge", Options: map[string]string{}}
	if !e.Podman { // podman refuses options that it does not know.
		ipv4.Options[masqueradeOption] = "true"
	}
	if mtu := e.mtuOption(ctx, network.NetworkBridge); mtu != "" {
		ipv4.Options[mtuOption] = mtu
	}
	dualStack := ipv4
	dualStack.EnableIPv6 = new(true)
	dualStack.IPAM = &network.IPAM{Config: []network.IPAMConfig{{Subnet: kindSubnet}}}
	created, err := e.NetworkCreate(ctx, name, dualStack)
	if err == nil {
		return created.ID, nil
	}
	// Either something else has just made it, or IPv6 is not available.
	if existing, _ := e.networksNamed(ctx, name); len(existing) > 0 {
		return "", nil
	}
	created, err = e.NetworkCreate(ctx, name, ipv4)
	return created.ID, err
}

// CheckMTU returns an error when the kind network's packets are larger than
// those of the engine's default bridge, which makes big downloads hang.
func (e *Engine) CheckMTU(ctx context.Context) error {
	name := e.KindNetwork()
	have := e.mtu(ctx, name)
	limit := e.mtu(ctx, network.NetworkBridge)
	if have <= limit {
		return nil
	}
	return fmt.Errorf("the %s network has MTU %d but the engine's default bridge has %d, so large downloads may hang",
		name, have, limit)
}

// MTURemedy says what to do about the error of CheckMTU.
func (e *Engine) MTURemedy() string {
	return fmt.Sprintf("delete the clusters, then run `kreg down && %s network rm %s && kreg up`",
		e.Program(), e.KindNetwork())
}

// Join connects a container to a network, unless it is there already.
func (e *Engine) Join(ctx context.Context, container, networkName string) error {
	if e.joined(ctx, container, networkName) {
		return nil
	}
	err := e.NetworkConnect(ctx, networkName, container, nil)
	// Another kreg may have been quicker.
	if err != nil && !e.joined(ctx, container, networkName) {
		return fmt.Errorf("connecting the container %s to the %s network: %w", container, networkName, err)
	}
	return nil
}

func (e *Engine) joined(ctx context.Context, container, networkName string) bool {
	details, err := e.ContainerInspect(ctx, container)
	return err == nil && details.NetworkSettings != nil && details.NetworkSettings.Networks[networkName] != nil
}

func (e *Engine) mtu(ctx context.Context, name string) int {
	mtu, _ := strconv.Atoi(e.mtuOption(ctx, name))
	return cmp.Or(mtu, defaultMTU)
}

// mtuOption returns "" for a network that does not set it, or does not exist.
func (e *Engine) mtuOption(ctx context.Context, name string) string {
	found, _ := e.NetworkInspect(ctx, name, network.InspectOptions{})
	return cmp.Or(found.Options[mtuOption], found.Options[podmanMTUOption])
}

// networksNamed returns the oldest first.
func (e *Engine) networksNamed(ctx context.Context, name string) ([]network.Summary, error) {
	all, err := e.NetworkList(ctx, network.ListOptions{})
	if err != nil {
		return nil, err
	}
	named := slices.DeleteFunc(all, func(n network.Summary) bool { return n.Name != name })
	slices.SortFunc(named, func(a, b network.Summary) int { return a.Created.Compare(b.Created) })
	return named, nil
}
