package cluster

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/kreg-dev/kreg/containerd"
)

const recordVersion = 1

// record is how a node was wired. It keeps what cannot be worked out again: the
// address that the user gave, and the legacy mirrors that were converted.
type record struct {
	Version int               `json:"version"`
	Wiring  containerd.Wiring `json:"wiring"`
}

func encodeRecord(w containerd.Wiring) ([]byte, error) {
	return json.MarshalIndent(record{Version: recordVersion, Wiring: w}, "", "  ")
}

func decodeRecord(text []byte) (containerd.Wiring, error) {
	var r record
	if json.Unmarshal(text, &r) != nil {
		return containerd.Wiring{}, nil // A damaged record is written anew.
	}
	if r.Version > recordVersion {
		return containerd.Wiring{}, errors.New("a newer kreg wired it: upgrade this one")
	}
	return r.Wiring, nil
}

// Plan is the difference between a node's files and the wiring that it should have.
type Plan struct {
	// Endpoint is where the node is to find the registry.
	Endpoint string
	// Foreign are the registry hosts that have a hosts.toml of the user's own,
	// which kreg leaves alone.
	Foreign []string

	write  files
	remove []string
	// adopt are folders whose hosts.toml files containerd reads now.
	adopt []string
	// previous is the Host of another kreg that the node was wired to.
	previous string
}

// Config reports whether containerd's config.toml must change.
func (p Plan) Config() bool { return p.write[configPath] != nil }

// Proxy reports whether containerd would send the registry's traffic to a proxy.
func (p Plan) Proxy() bool { return p.write[noProxyPath] != nil }

// Hosts returns the hosts.toml files that are missing, wrong or left over.
func (p Plan) Hosts() []string {
	var paths []string
	for _, name := range slices.AppendSeq(slices.Clone(p.remove), maps.Keys(p.write)) {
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
	p := Plan{write: files{}}
	before, err := p.readRecord(have, recordPath)
	if err != nil {
		return Plan{}, err
	}
	config, err := containerd.Configure(string(have[configPath]))
	if err != nil {
		return Plan{}, fmt.Errorf("/%s: %w", configPath, err)
	}
	p.adopt = slices.DeleteFunc(config.Dirs, func(dir string) bool { return path.Clean(dir) == containerd.HostsDir })
	if before.Host != want.Host {
		p.previous = before.Host
	}
	before.Legacy.Add(config.Legacy)
	before.Legacy.Add(want.Legacy)
	want.Legacy, want.Endpoint = before.Legacy, cmp.Or(want.Endpoint, before.Endpoint)
	p.Endpoint = want.Endpoint

	desired := files{configPath: []byte(config.TOML)}
	if desired[recordPath], err = encodeRecord(want); err != nil {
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

// noProxyDropIn returns the systemd settings that take the registry out of the
// way of the node's proxy, or nil when it is not in the way. kind lists the
// network's subnets in NO_PROXY, but those do not match a name.
func noProxyDropIn(env []string, endpoint string) []byte {
	value := func(name string) string {
		for _, variable := range env {
			if key, value, _ := strings.Cut(variable, "="); strings.EqualFold(key, name) && value != "" {
				return value
			}
		}
		return ""
	}
	host, _, _ := net.SplitHostPort(endpoint)
	noProxy := value("NO_PROXY")
	if value("HTTP_PROXY") == "" || slices.Contains(strings.Split(noProxy, ","), host) {
		return nil
	}
	// systemd reads C escapes inside quotes, and % as the start of a specifier.
	setting := strings.ReplaceAll(strconv.Quote("NO_PROXY="+noProxy+","+host), "%", "%%")
	return []byte(containerd.Banner + "[Service]\nEnvironment=" + setting + "\n")
}
