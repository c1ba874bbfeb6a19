// Package pods is the daemon's side of the pod wiring. It knows which cluster a node's address
// belongs to, tells nodes when to seal themselves, answers their DNS, and hands the connections
// that they redirect to the gateway.
package pods

import (
	"context"
	"net/http"
	"net/netip"
	"strings"
	"sync"

	"github.com/sirupsen/logrus"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/server/files"
	"github.com/kreg-dev/kreg/internal/server/gateway"
	"github.com/kreg-dev/kreg/internal/server/projects"
	"github.com/kreg-dev/kreg/internal/server/store"
)

// Options are the parts of the daemon that a Service works with.
type Options struct {
	Store    *store.Store
	Files    *files.Files
	Projects *projects.Set
	Gateway  *gateway.Gateway
	Log      logrus.FieldLogger
	// Resolver is the HOST:PORT of the engine's name server. The default is the first in /etc/resolv.conf.
	Resolver string
}

// Service is safe for concurrent use. It opens no port until a node asks.
type Service struct {
	Options
	// open ends with Close.
	open  context.Context
	close context.CancelFunc
	work  sync.WaitGroup
	// lookups has a token for each question that the engine's name server is being asked.
	lookups chan struct{}

	mu    sync.RWMutex
	nodes map[netip.Addr]*node
	// ports are by the daemon's own address, of which it has one on each network.
	ports map[netip.Addr]api.NodePorts
}

// New returns a service that knows no node.
func New(opts Options) *Service {
	s := &Service{
		Options: opts,
		lookups: make(chan struct{}, maxLookups),
		nodes:   map[netip.Addr]*node{},
		ports:   map[netip.Addr]api.NodePorts{},
	}
	s.open, s.close = context.WithCancel(context.Background())
	return s
}

// Close lets the nodes go, and closes the ports.
func (s *Service) Close() {
	s.mu.Lock()
	s.close()
	s.mu.Unlock()
	s.work.Wait()
}

// Attribute gives a pod's own request to the registry the headers that its node would have sent.
func (s *Service) Attribute(r *http.Request) *http.Request {
	saysWhose := len(r.Header[api.ProjectHeader]) > 0 || len(r.Header[api.ClusterHeader]) > 0
	if saysWhose || !strings.HasPrefix(r.URL.Path, "/v2/") {
		return r
	}
	from := s.nodeAt(r.RemoteAddr)
	if from == nil {
		return r
	}
	r = r.Clone(r.Context())
	r.Header.Set(api.ProjectHeader, api.EncodeProject(from.cluster.Dir))
	r.Header.Set(api.ClusterHeader, from.cluster.Name)
	r.Header.Set(api.PodHeader, "true")
	return r
}

// nodeAt returns the node that has the address in IP:PORT, or nil.
func (s *Service) nodeAt(address string) *node {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if len(s.nodes) == 0 {
		return nil
	}
	return s.nodes[ipOf(address)]
}

// ipOf returns the IP of IP:PORT, or the zero address.
func ipOf(address string) netip.Addr {
	parsed, _ := netip.ParseAddrPort(address)
	return parsed.Addr().Unmap()
}
