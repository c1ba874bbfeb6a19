package containerd

import (
	"maps"
	"slices"
)

// Legacy holds registry settings of the form that came before hosts.toml. Beside
// config_path they stop containerd's CRI plugin, and the kubelet with it.
type Legacy struct {
	// Mirrors are endpoint URLs by registry host. The host "*" is every other.
	Mirrors map[string][]string `json:"mirrors,omitempty"`
	// TLS is by the host of an endpoint or a registry.
	TLS map[string]TLS `json:"tls,omitempty"`
}

// TLS says how to connect to one host. Files are paths on the node.
type TLS struct {
	SkipVerify bool   `toml:"insecure_skip_verify" json:"skipVerify,omitempty"`
	CAFile     string `toml:"ca_file" json:"caFile,omitempty"`
	CertFile   string `toml:"cert_file" json:"certFile,omitempty"`
	KeyFile    string `toml:"key_file" json:"keyFile,omitempty"`
}

// hosts returns each registry host that the settings mention, sorted.
func (l *Legacy) hosts() []string {
	hosts := slices.AppendSeq(slices.Collect(maps.Keys(l.Mirrors)), maps.Keys(l.TLS))
	slices.Sort(hosts)
	return slices.Compact(hosts)
}
