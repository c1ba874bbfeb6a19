package egress

import (
	"context"
	"errors"
	"net"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/network"

	"github.com/kreg-dev/kreg/internal/host/engine"
)

// dialer also reaches the upstreams whose names mean something only where the
// daemon is, such as a container on the kind network.
type dialer struct {
	daemon string
	named  map[string]bool // the host names in the daemon's settings

	connect sync.Once
	engine  *engine.Engine // nil if there is none
}

func (d *dialer) dial(ctx context.Context, protocol, address string) (net.Conn, error) {
	direct := net.Dialer{Timeout: 10 * time.Second}
	host, _, _ := net.SplitHostPort(address)
	// The engine goes first for these, because DNS can take long to say that it does not know.
	engineFirst := d.named[host] && isContainerName(host)
	if engineFirst {
		if conn, known, err := d.dialInEngine(ctx, address); known {
			return conn, err
		}
	}
	conn, err := direct.DialContext(ctx, protocol, address)
	if _, unknown := errors.AsType[*net.DNSError](err); unknown && d.named[host] && !engineFirst {
		if conn, known, err := d.dialInEngine(ctx, address); known {
			return conn, err
		}
	}
	return conn, err
}

// dialInEngine reports false if the host's name means nothing there either.
func (d *dialer) dialInEngine(ctx context.Context, address string) (conn net.Conn, known bool, err error) {
	d.connect.Do(func() { d.engine, _ = engine.Connect(context.WithoutCancel(ctx)) })
	if d.engine == nil {
		return nil, false, nil
	}
	host, port, _ := net.SplitHostPort(address)
	ip, found := d.containerAddress(ctx, host)
	if found && ip == "" {
		return nil, true, errors.New("the container " + host + " is not running")
	}
	if found && d.sharesNetworks(ctx) {
		conn, err = (&net.Dialer{Timeout: 5 * time.Second}).DialContext(ctx, "tcp", net.JoinHostPort(ip, port))
		return conn, true, err
	}
	conn, err = tunnel(ctx, d.engine, d.daemon, address)
	return conn, found || err == nil, err
}

// containerAddress finds a container of the kind network by its name or an
// alias. One that is stopped has no address.
func (d *dialer) containerAddress(ctx context.Context, host string) (ip string, found bool) {
	kind := d.engine.KindNetwork()
	address := func(id string) (string, bool) {
		c, err := d.engine.ContainerInspect(ctx, id)
		if err != nil || c.NetworkSettings == nil || c.NetworkSettings.Networks[kind] == nil {
			return "", false
		}
		joined := c.NetworkSettings.Networks[kind]
		return joined.IPAddress, strings.TrimPrefix(c.Name, "/") == host || slices.Contains(joined.Aliases, host)
	}
	if ip, found = address(host); found {
		return ip, true
	}
	others, _ := d.engine.ContainerList(ctx, container.ListOptions{Filters: filters.NewArgs(filters.Arg("network", kind))})
	for _, c := range others {
		if ip, found = address(c.ID); found {
			return ip, true
		}
	}
	return "", false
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
