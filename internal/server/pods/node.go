package pods

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/server/gateway"
)

const (
	// pollInterval is how late a node may learn that its state has changed.
	pollInterval = 250 * time.Millisecond
	// heartbeat is how often a node hears that the daemon is alive. It looks at its routes then.
	heartbeat = 2 * time.Second
	// maxAddresses bounds the addresses of one node.
	maxAddresses = 64
)

// node is a node as its request describes it.
type node struct {
	cluster   gateway.Cluster
	addresses []netip.Addr
	// home and endpoint are kreg's HOST:PORT in image names, and as the node reaches it.
	home, endpoint string
	// local is the daemon's address on the node's network. It is zero if NAT is between them.
	local netip.Addr

	mu sync.Mutex
	// connections ends when those that the node's pods have open must.
	connections context.Context
	cut         context.CancelFunc
}

// ServeHTTP answers api.NodesPath.
func (s *Service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	from, err := s.newNode(r)
	if err != nil {
		writeError(w, http.StatusBadRequest, err)
		return
	}
	state, err := s.state(from)
	if err != nil {
		writeError(w, http.StatusInternalServerError, err)
		return
	}
	w.Header().Set("Content-Type", "application/x-ndjson")
	if r.Method != http.MethodPost {
		_ = json.NewEncoder(w).Encode(state) // the node has left
		return
	}

	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(s.open, cancel)()
	from.connections, from.cut = context.WithCancel(ctx)
	unregister := s.register(from)
	defer unregister()
	if err := s.follow(ctx, w, from); err != nil && ctx.Err() == nil {
		s.Log.Warnf("a node of the cluster %s is no longer told its state: %v", from.cluster.Name, err)
	}
}

func writeError(w http.ResponseWriter, status int, err error) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(api.Error{Message: err.Error()}) // the node has left
}

func (s *Service) newNode(r *http.Request) (*node, error) {
	name := r.Header.Get(api.ClusterHeader)
	if name == "" {
		return nil, fmt.Errorf("a node must name its cluster in the header %s", api.ClusterHeader)
	}
	project, err := s.Projects.Of(r)
	if err != nil {
		return nil, err
	}
	n := &node{
		cluster:  gateway.Cluster{Dir: project.Dir, Name: name},
		home:     cmp.Or(r.Header.Get(api.HomeHeader), r.Host),
		endpoint: r.Host,
	}
	addresses := r.URL.Query()["address"]
	if len(addresses) > maxAddresses {
		return nil, fmt.Errorf("the node has %d addresses, and the limit is %d", len(addresses), maxAddresses)
	}
	for _, text := range addresses {
		address, err := netip.ParseAddr(text)
		if err != nil {
			return nil, fmt.Errorf("the parameter address: %w", err)
		}
		n.addresses = append(n.addresses, address)
	}
	local, connected := r.Context().Value(http.LocalAddrContextKey).(net.Addr)
	if connected && slices.Contains(n.addresses, ipOf(r.RemoteAddr)) {
		n.local = ipOf(local.String())
	}
	return n, nil
}

// register makes a node the owner of its addresses, which a node that has gone may have had.
func (s *Service) register(n *node) (unregister func()) {
	if !n.local.IsValid() {
		return func() {}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, address := range n.addresses {
		s.nodes[address] = n
	}
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, address := range n.addresses {
			if s.nodes[address] == n {
				delete(s.nodes, address)
			}
		}
	}
}

// follow tells a node of each change of its state, until ctx ends. It polls, since
// the state depends on settings, pins, runs and the store, and nodes are few.
func (s *Service) follow(ctx context.Context, w http.ResponseWriter, n *node) error {
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	var told api.NodeState
	var toldAt time.Time
	for {
		state, err := s.state(n)
		if err != nil {
			return err
		}
		if state.Offline && !told.Offline && !toldAt.IsZero() {
			n.cutConnections(ctx)
		}
		switch {
		case state != told:
			err = json.NewEncoder(w).Encode(state)
			told = state
			toldAt = time.Now()
		case time.Since(toldAt) >= heartbeat:
			_, err = io.WriteString(w, "\n")
			toldAt = time.Now()
		}
		flushErr := http.NewResponseController(w).Flush()
		if err != nil || flushErr != nil {
			return nil // The node has left.
		}
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
	}
}

func (s *Service) state(n *node) (api.NodeState, error) {
	ca, err := s.Gateway.CA()
	if err != nil {
		return api.NodeState{}, err
	}
	project := s.Gateway.ProjectOf(n.cluster)
	registries, err := s.registriesConf(n, project)
	if err != nil {
		return api.NodeState{}, err
	}
	state := api.NodeState{Offline: project.Network == nil, CA: ca, Registries: registries}
	if !n.local.IsValid() {
		return state, nil
	}
	state.Ports, err = s.portsAt(n.local)
	return state, err
}

// cutConnections ends the tunnels and streams that pods opened while they were online.
func (n *node) cutConnections(parent context.Context) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.cut()
	n.connections, n.cut = context.WithCancel(parent)
}

func (n *node) connectionContext() context.Context {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.connections
}
