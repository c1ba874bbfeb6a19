package pods

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"time"

	"github.com/miekg/dns"

	"github.com/kreg-dev/kreg/internal/api"
)

// acceptPause is the wait after a failure to accept, such as for want of file descriptors.
const acceptPause = 100 * time.Millisecond

// portsAt returns the ports that serve pods at one of the daemon's addresses, and opens them if need be.
// Any free ports will do, since nodes redirect to them, and so the daemon needs no privilege.
func (s *Service) portsAt(local netip.Addr) (api.NodePorts, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open.Err() != nil {
		return api.NodePorts{}, errors.New("kreg is stopping")
	}
	if ports, ok := s.ports[local]; ok {
		return ports, nil
	}
	ports, err := s.listen(netip.AddrPortFrom(local, 0))
	if err != nil {
		return api.NodePorts{}, fmt.Errorf("opening the ports for pods: %w", err)
	}
	s.ports[local] = ports
	return ports, nil
}

func (s *Service) listen(address netip.AddrPort) (api.NodePorts, error) {
	web, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(address))
	if err != nil {
		return api.NodePorts{}, err
	}
	streams, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(address))
	if err != nil {
		return api.NodePorts{}, errors.Join(err, web.Close())
	}
	packets, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(address))
	if err != nil {
		return api.NodePorts{}, errors.Join(err, web.Close(), streams.Close())
	}
	for _, socket := range []io.Closer{web, streams, packets} {
		context.AfterFunc(s.open, func() { _ = socket.Close() })
	}

	s.work.Go(func() { s.accept(web) })
	for _, server := range []*dns.Server{{Listener: streams}, {PacketConn: packets}} {
		server.Handler = dns.HandlerFunc(s.serveDNS)
		s.work.Go(func() { _ = server.ActivateAndServe() }) // it ends when its socket is closed
	}
	return api.NodePorts{
		Gateway: web.Addr().(*net.TCPAddr).Port,
		DNS:     packets.LocalAddr().(*net.UDPAddr).Port,
		DNSTCP:  streams.Addr().(*net.TCPAddr).Port,
	}, nil
}

// accept gives the gateway the connections that come from nodes.
func (s *Service) accept(listener net.Listener) {
	for s.open.Err() == nil {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(acceptPause)
			continue
		}
		from := s.nodeAt(conn.RemoteAddr().String())
		if from == nil {
			_ = conn.Close()
			continue
		}
		s.work.Go(func() { s.Gateway.ServePod(from.connectionContext(), conn, from.cluster) })
	}
}
