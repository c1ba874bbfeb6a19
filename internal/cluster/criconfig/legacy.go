package criconfig

import (
	"fmt"
	"maps"

	"github.com/pelletier/go-toml/v2"

	"github.com/kreg-dev/kreg/containerd"
)

// Merge returns the settings of earlier with those of later laid over them.
func Merge(earlier, later containerd.Legacy) containerd.Legacy {
	return containerd.Legacy{Mirrors: overlay(earlier.Mirrors, later.Mirrors), TLS: overlay(earlier.TLS, later.TLS)}
}

func overlay[V any](base, top map[string]V) map[string]V {
	if len(base) == 0 {
		return maps.Clone(top)
	}
	base = maps.Clone(base)
	maps.Copy(base, top)
	return base
}

// takeLegacy moves the legacy settings of a CRI registry table into l. Logins stay,
// since they work beside config_path.
func takeLegacy(registry table, l *containerd.Legacy) (taken bool, err error) {
	var known struct {
		Mirrors map[string]struct {
			Endpoint []string `toml:"endpoint"`
		} `toml:"mirrors"`
		Configs map[string]struct {
			TLS *containerd.TLS `toml:"tls"`
		} `toml:"configs"`
	}
	text, err := toml.Marshal(registry)
	if err != nil {
		return false, err
	}
	if err := toml.Unmarshal(text, &known); err != nil {
		return false, fmt.Errorf("the registry table is not one that containerd reads: %w", err)
	}

	_, taken = registry["mirrors"]
	delete(registry, "mirrors")
	for host, mirror := range known.Mirrors {
		l.Mirrors = overlay(l.Mirrors, map[string][]string{host: mirror.Endpoint})
	}
	for host, config := range known.Configs {
		if config.TLS != nil {
			taken = true
			l.TLS = overlay(l.TLS, map[string]containerd.TLS{host: *config.TLS})
			delete(lookup(registry, "configs", host), "tls")
			pruneEmpty(registry, "configs", host)
		}
	}
	return taken, nil
}
