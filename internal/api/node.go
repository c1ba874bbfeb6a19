package api

// NodesPath is for the nodes that are wired for pods. They send ClusterHeader, ProjectHeader and
// HomeHeader, and each of their addresses as a parameter "address". A POST gives a line of JSON
// with the NodeState whenever that changes, and empty lines in between. While it is held open, what
// comes from those addresses is the cluster's. A GET gives the present line.
const NodesPath = "/kreg/v1/nodes"

// PodHeader marks a request whose ClusterHeader the daemon has added, since it came from a node's address.
const PodHeader = "Kreg-Pod"

const (
	// PodGatewayAddress is what pods get for the hosts that kreg knows, and what nodes redirect
	// to the gateway. It is reserved for documentation, so no network has it.
	PodGatewayAddress = "203.0.113.80"
	// PodProbeHost is a host for which the gateway answers a pod with the name of its cluster.
	PodProbeHost = "pods.kreg.invalid"
)

// NodeState is what a node needs to wire its pods.
type NodeState struct {
	// Offline says that the node must seal itself.
	Offline bool `json:"offline"`
	// Ports is zero for a node behind NAT, whose pods the daemon could not tell from other clients.
	Ports NodePorts `json:"ports,omitzero"`
	// CA is the gateway's certificate, in PEM.
	CA string `json:"ca"`
	// Registries is a drop-in for containers-registries.conf(5).
	Registries string `json:"registries"`
}

// NodePorts are where, on the daemon's address, a node sends its pods' traffic.
type NodePorts struct {
	Gateway int `json:"gateway"`
	DNS     int `json:"dns"`
	DNSTCP  int `json:"dnsTCP"`
}
