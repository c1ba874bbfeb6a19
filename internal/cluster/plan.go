package cluster

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/kreg-dev/kreg/containerd"
	"github.com/kreg-dev/kreg/internal/cluster/criconfig"
)

// Plan is the difference between a node's files and the wiring that it should have.
type Plan struct {
	// Endpoint is where the node is to find the registry.
	Endpoint string
	// Foreign are the registry hosts that have a hosts.toml of the user's own,
	// which kreg leaves alone.
	Foreign []string

	write  files
	remove []string
	// oldConfig is the config.toml that the node has.
	oldConfig []byte
	// adopt are folders whose hosts.toml files containerd reads now.
	adopt []string
	// previous is the Host of another kreg that the node was wired to.
	previous string
	pods     podsPlan
}

// Config reports whether containerd's config.toml must change.
func (p Plan) Config() bool { return p.write[configPath] != nil }

// Proxy reports whether containerd would send the registry's traffic to a proxy.
func (p Plan) Proxy() bool { return p.write[noProxyPath] != nil }

// Hosts returns the hosts.toml files that are missing, wrong or left over.
func (p Plan) Hosts() []string {
	var paths []string
	changed := slices.Concat(p.remove, slices.Collect(maps.Keys(p.write)))
	for _, name := range changed {
		if strings.HasPrefix(name, hostsPath) {
			paths = append(paths, "/"+name)
		}
	}
	slices.Sort(paths)
	return paths
}

// newPlan compares a node's files and environment with want. An empty Endpoint
// in want keeps the node's.
func newPlan(have files, env []string, want containerd.Wiring, recordPath string) (Plan, error) {
	p := Plan{write: files{}, oldConfig: have[configPath]}
	before, err := p.readRecord(have, recordPath)
	if err != nil {
		return Plan{}, err
	}
	config, err := criconfig.Configure(string(have[configPath]))
	if err != nil {
		return Plan{}, fmt.Errorf("/%s: %w", configPath, err)
	}
	p.adopt = slices.DeleteFunc(config.Dirs, func(dir string) bool { return path.Clean(dir) == containerd.HostsDir })
	if before.Host != want.Host {
		p.previous = before.Host
	}
	onNode := criconfig.Merge(before.Legacy, config.Legacy)
	want.Legacy = criconfig.Merge(onNode, want.Legacy)
	want.Endpoint = cmp.Or(want.Endpoint, before.Endpoint)
	p.Endpoint = want.Endpoint

	desired := files{configPath: []byte(config.TOML)}
	desired[recordPath], err = encodeRecord(want)
	if err != nil {
		return Plan{}, err
	}
	if dropIn := noProxyDropIn(env, want.Endpoint); dropIn != nil {
		desired[noProxyPath] = dropIn
	}
	if err := p.planHosts(have, want, desired); err != nil {
		return Plan{}, err
	}
	for name, content := range desired {
		if !bytes.Equal(have[name], content) {
			p.write[name] = content
		}
	}
	return p, nil
}

// readRecord returns how the node was last wired, and plans the removal of the
// records of other registries: a node has one.
func (p *Plan) readRecord(have files, recordPath string) (containerd.Wiring, error) {
	text := have[mountedRecordPath]
	for _, name := range slices.Sorted(maps.Keys(have)) {
		if strings.HasPrefix(name, recordPrefix) {
			text = have[name]
			if name != recordPath {
				p.remove = append(p.remove, name)
			}
		}
	}
	return decodeRecord(text)
}

// planHosts adds the hosts.toml files to desired, around those of the user's own.
func (p *Plan) planHosts(have files, want containerd.Wiring, desired files) error {
	hosts, err := want.Files()
	if err != nil {
		return err
	}
	for name, content := range hosts {
		desired[hostsPath+name] = content
	}
	for _, name := range slices.Sorted(maps.Keys(have)) {
		if !strings.HasPrefix(name, hostsPath) || path.Base(name) != "hosts.toml" {
			continue
		}
		host := path.Base(path.Dir(name))
		switch {
		case bytes.HasPrefix(have[name], []byte(containerd.Banner)):
			if desired[name] == nil {
				p.remove = append(p.remove, name)
			}
		case host == "_default" || isOwnHost(host, want):
			// The node is not wired without these, so the user's is set aside.
			desired[name+".before-kreg"] = have[name]
		default:
			delete(desired, name)
			if !slices.Contains(want.Direct, host) {
				p.Foreign = append(p.Foreign, host)
			}
		}
	}
	return nil
}

func isOwnHost(host string, w containerd.Wiring) bool {
	return host == w.Host || host == w.Endpoint || host == strings.Replace(w.Host, "localhost", "127.0.0.1", 1)
}
