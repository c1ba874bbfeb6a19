package containerd

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/kreg-dev/kreg/internal/api"
)

// Banner is the first line of every file that [Wiring.Files] makes. It tells
// them from a user's own.
const Banner = "# Written by kreg, which will overwrite any change.\n"

// anyHost is the directory for every registry that has none of its own.
const anyHost = "_default"

var hostPattern = regexp.MustCompile(`^([a-zA-Z0-9]([a-zA-Z0-9_.-]*[a-zA-Z0-9])?|\[[0-9a-fA-F:]+\])(:[0-9]{1,5})?$`)

// Wiring says how a node reaches registries.
type Wiring struct {
	// Host is kreg's HOST:PORT in image names, such as localhost:5001.
	Host string `json:"host"`
	// Endpoint is kreg's HOST:PORT as the node reaches it, such as kreg:5001.
	Endpoint string `json:"endpoint"`
	// Cluster, if set, is sent with each request so that kreg can tell whose it is.
	Cluster string `json:"cluster,omitempty"`
	// Project, if set, is sent with each request so that kreg answers with that
	// project's pins and settings. It is the project's folder, or "-" for none.
	Project string `json:"project,omitempty"`
	// Fallback lets the node ask its legacy mirrors, and then the real registry,
	// when kreg fails a pull.
	Fallback bool `json:"fallback"`
	// Direct are the registry hosts that bypass kreg.
	Direct []string `json:"direct,omitempty"`
	Legacy Legacy   `json:"legacy"`
}

// Files returns the node's hosts.toml files, by slash-separated path under
// [HostsDir].
func (w Wiring) Files() (map[string][]byte, error) {
	if err := w.validate(); err != nil {
		return nil, err
	}
	routes := map[string]route{anyHost: w.throughKreg("*")}
	for _, host := range w.Legacy.hosts() {
		if isLocalRegistry(host) {
			routes[host] = w.direct(host)
		} else if host != "*" {
			routes[host] = w.throughKreg(host)
		}
	}
	for _, host := range w.Direct {
		routes[host] = w.direct(host)
	}
	for _, host := range w.ownHosts() {
		routes[host] = w.kregOnly()
	}

	files := make(map[string][]byte, len(routes))
	for host, route := range routes {
		text, err := route.encode()
		if err != nil {
			return nil, fmt.Errorf("hosts.toml for %s: %w", host, err)
		}
		files[host+"/hosts.toml"] = text
	}
	return files, nil
}

// isLocalRegistry reports whether a host is no upstream: it is on loopback, or has
// the name of a container, as the registry of kind's own script does.
func isLocalRegistry(host string) bool {
	isBareName := !strings.ContainsAny(host, ".[*")
	return isBareName || strings.HasPrefix(host, "127.0.0.1:")
}

func (w Wiring) validate() error {
	var problems []error
	legacy := slices.DeleteFunc(w.Legacy.hosts(), func(host string) bool { return host == "*" })
	for _, host := range slices.Concat([]string{w.Host, w.Endpoint}, w.Direct, legacy) {
		if !hostPattern.MatchString(host) {
			problems = append(problems, fmt.Errorf("%q is not a registry host: write it as HOST or HOST:PORT", host))
		}
	}
	return errors.Join(problems...)
}

// ownHosts returns the hosts by which an image name can mean kreg.
func (w Wiring) ownHosts() []string {
	hosts := []string{w.Host, w.Endpoint}
	if name, port, _ := net.SplitHostPort(w.Host); name == "localhost" {
		hosts = append(hosts, "127.0.0.1:"+port)
	}
	return hosts
}

func (w Wiring) kreg() endpoint {
	header := map[string]string{api.HomeHeader: w.Host}
	if w.Cluster != "" {
		header[api.ClusterHeader] = w.Cluster
	}
	if w.Project != "" {
		header[api.ProjectHeader] = api.EncodeProject(w.Project)
	}
	return endpoint{URL: "http://" + w.Endpoint, Capabilities: []string{"pull", "resolve"}, Header: header}
}

// kregOnly names kreg twice. Without a server, containerd goes on to the real
// registry, and before 1.7.32 it rejects a file without a host table.
func (w Wiring) kregOnly() route {
	return route{server: w.kreg(), mirrors: []endpoint{w.kreg()}}
}

func (w Wiring) throughKreg(host string) route {
	if !w.Fallback {
		return w.kregOnly()
	}
	fallback := w.direct(host)
	fallback.mirrors = slices.Insert(fallback.mirrors, 0, w.kreg())
	return fallback
}

func (w Wiring) direct(host string) route {
	return route{server: w.withTLS("", host), mirrors: w.mirrors(host)}
}

// mirrors returns the legacy mirrors of a registry host, in order.
func (w Wiring) mirrors(host string) []endpoint {
	urls, ok := w.Legacy.Mirrors[host]
	if !ok {
		urls = w.Legacy.Mirrors["*"]
	}
	var mirrors []endpoint
	seen := map[string]bool{w.kreg().URL: true} // TOML forbids a second table of one name.
	for _, address := range urls {
		if !strings.Contains(address, "://") {
			address = "https://" + address
		}
		if seen[address] {
			continue
		}
		seen[address] = true
		mirrors = append(mirrors, w.mirror(address))
	}
	return mirrors
}

func (w Wiring) mirror(address string) endpoint {
	mirror := endpoint{URL: address}
	if u, err := url.Parse(address); err == nil {
		if u.Scheme == "https" {
			mirror = w.withTLS(address, u.Host)
		}
		// A legacy endpoint's path replaced /v2. In hosts.toml it is a prefix.
		mirror.OverridePath = strings.Trim(u.Path, "/") != ""
	}
	mirror.Capabilities = []string{"pull", "resolve"}
	return mirror
}

func (w Wiring) withTLS(address, host string) endpoint {
	tls := w.Legacy.TLS[host]
	e := endpoint{URL: address, SkipVerify: tls.SkipVerify, CA: tls.CAFile}
	if tls.CertFile != "" {
		e.Client = [][]string{{tls.CertFile, tls.KeyFile}}
	}
	return e
}

// route is one hosts.toml: containerd tries the mirrors in order, and then the
// server, which is the real registry when its URL is empty.
type route struct {
	server  endpoint
	mirrors []endpoint
}

type endpoint struct {
	URL          string            `toml:"server,omitempty"`
	Capabilities []string          `toml:"capabilities,omitempty"`
	OverridePath bool              `toml:"override_path,omitempty"`
	SkipVerify   bool              `toml:"skip_verify,omitempty"`
	CA           string            `toml:"ca,omitempty"`
	Client       [][]string        `toml:"client,omitempty"`
	Header       map[string]string `toml:"header,omitempty"`
}

func (r route) encode() ([]byte, error) {
	server, err := toml.Marshal(r.server)
	if err != nil {
		return nil, err
	}
	const hostTable = "[host]\n"
	text := append([]byte(Banner), server...)
	text = append(text, "\n"+hostTable...)
	// Each mirror is encoded alone, since order matters and a map has none.
	for _, mirror := range r.mirrors {
		address := mirror.URL
		mirror.URL = ""
		host, err := toml.Marshal(map[string]map[string]endpoint{"host": {address: mirror}})
		if err != nil {
			return nil, err
		}
		text = append(text, bytes.TrimPrefix(host, []byte(hostTable))...)
	}
	return text, nil
}
