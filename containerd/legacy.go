package containerd

import (
	"fmt"
	"maps"
	"slices"

	"github.com/pelletier/go-toml/v2"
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

// Add copies the settings of later over those of l.
func (l *Legacy) Add(later Legacy) {
	l.Mirrors = overlay(l.Mirrors, later.Mirrors)
	l.TLS = overlay(l.TLS, later.TLS)
}

func overlay[V any](base, top map[string]V) map[string]V {
	if base == nil {
		return maps.Clone(top)
	}
	maps.Copy(base, top)
	return base
}

// hosts returns each registry host that the settings mention, sorted.
func (l *Legacy) hosts() []string {
	hosts := slices.AppendSeq(slices.Collect(maps.Keys(l.Mirrors)), maps.Keys(l.TLS))
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

// take moves the legacy settings of a CRI registry table into l. Logins stay,
// since they work beside config_path.
func (l *Legacy) take(registry table) (taken bool, err error) {
	var known struct {
		Mirrors map[string]struct {
			Endpoint []string `toml:"endpoint"`
		} `toml:"mirrors"`
		Configs map[string]struct {
			TLS *TLS `toml:"tls"`
		} `toml:"configs"`
	}
	text, err := toml.Marshal(registry)
	if err == nil {
		err = toml.Unmarshal(text, &known)
	}
	if err != nil {
		return false, fmt.Errorf("the registry table is not one that containerd reads: %w", err)
	}

	_, taken = registry["mirrors"]
	delete(registry, "mirrors")
	for host, mirror := range known.Mirrors {
		l.Add(Legacy{Mirrors: map[string][]string{host: mirror.Endpoint}})
	}
	for host, config := range known.Configs {
		if config.TLS != nil {
			taken = true
			l.Add(Legacy{TLS: map[string]TLS{host: *config.TLS}})
			delete(lookup(registry, "configs", host), "tls")
			pruneEmpty(registry, "configs", host)
		}
	}
	return taken, nil
}
