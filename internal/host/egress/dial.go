package egress

import (
	"context"
	"errors"
	"net"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/network"

	"github.com/kreg-dev/kreg/internal/host/engine"
	"github.com/kreg-dev/kreg/internal/upstream/transport"
)

// errUnknownName means that a host's name is nothing to the engine either.
var errUnknownName = errors.New("the engine does not know the name")

// dialer also reaches the upstreams whose names mean something only where the
// daemon is, such as a container on the kind network.
type dialer struct {
	daemon string
	named  []string // the host names in the daemon's settings

	connect sync.Once
	engine  *engine.Engine // nil if there is none
}

func (d *dialer) dial(ctx context.Context, protocol, address string) (net.Conn, error) {
	direct := net.Dialer{Timeout: transport.DialTimeout}
	host, _, _ := net.SplitHostPort(address)
	if !slices.Contains(d.named, host) {
		return direct.DialContext(ctx, protocol, address)
	}
	// The engine goes first for these, because DNS can take long to say that it does not know.
	if isContainerName(host) {
		conn, err := d.dialInEngine(ctx, address)
		if errors.Is(err, errUnknownName) {
			return direct.DialContext(ctx, protocol, address)
		}
		return conn, err
	}
	conn, directErr := direct.DialContext(ctx, protocol, address)
	if _, unresolved := errors.AsType[*net.DNSError](directErr); !unresolved {
		return conn, directErr
	}
	conn, err := d.dialInEngine(ctx, address)
	if errors.Is(err, errUnknownName) {
		return nil, directErr
	}
	return conn, err
}

func (d *dialer) dialInEngine(ctx context.Context, address string) (net.Conn, error) {
	d.connect.Do(func() { d.engine, _ = engine.Connect(context.WithoutCancel(ctx)) })
	if d.engine == nil {
		return nil, errUnknownName
	}
	host, port, _ := net.SplitHostPort(address)
	ip, isContainer := d.containerAddress(ctx, host)
	if isContainer && ip == "" {
		return nil, errors.New("the container " + host + " is not running")
	}
	if isContainer && d.sharesNetworks(ctx) {
		direct := net.Dialer{Timeout: containerDialTimeout}
		return direct.DialContext(ctx, "tcp", net.JoinHostPort(ip, port))
	}
	conn, err := tunnel(ctx, d.engine, d.daemon, address)
	if err != nil && !isContainer {
		return nil, errUnknownName
	}
	return conn, err
}

// containerAddress finds a container of the kind network by its name or an
// alias. One that is stopped has no address.
func (d *dialer) containerAddress(ctx context.Context, host string) (ip string, found bool) {
	if ip, found := d.addressIfCalled(ctx, host, host); found {
		return ip, true
	}
	onKind := filters.NewArgs(filters.Arg("network", d.engine.KindNetwork()))
	others, _ := d.engine.ContainerList(ctx, container.ListOptions{Filters: onKind})
	for _, other := range others {
		if ip, found := d.addressIfCalled(ctx, other.ID, host); found {
			return ip, true
		}
	}
	return "", false
}

// addressIfCalled returns a container's address on the kind network, and whether
// it goes by name there.
func (d *dialer) addressIfCalled(ctx context.Context, id, name string) (ip string, called bool) {
	c, err := d.engine.ContainerInspect(ctx, id)
	if err != nil || c.NetworkSettings == nil {
		return "", false
	}
	joined := c.NetworkSettings.Networks[d.engine.KindNetwork()]
	if joined == nil {
		return "", false
	}
	called = strings.TrimPrefix(c.Name, "/") == name || slices.Contains(joined.Aliases, name)
	return joined.IPAddress, called
}

// sharesNetworks reports whether a container's address is on a network of this
// machine. Elsewhere, as with Docker Desktop or a rootless or remote engine, the
// same address is nobody's or a stranger's.
func (d *dialer) sharesNetworks(ctx context.Context) bool {
	if runtime.GOOS != "linux" || d.engine.Location.RemoteHost() != "" {
		return false
	}
	kind, err := d.engine.NetworkInspect(ctx, d.engine.KindNetwork(), network.InspectOptions{})
	if err != nil || len(kind.ID) < 12 {
		return false
	}
	_, err = net.InterfaceByName("br-" + kind.ID[:12])
	return err == nil
}
