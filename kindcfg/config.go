// Package kindcfg makes the two documents that tell kind and its users about a
// local registry: the Cluster config, and the local-registry-hosting ConfigMap.
// It only turns values into text, and touches no cluster.
package kindcfg

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"

	"github.com/kreg-dev/kreg/containerd"
	"github.com/kreg-dev/kreg/internal/base/yamlfile"
)

const maxWorkers = 100

// Config is a kind Cluster config whose nodes read [containerd.HostsDir]. It is
// edited as a YAML tree, so the comments and order of the original survive.
type Config struct {
	document *yaml.Node
	legacy   containerd.Legacy
	dirs     []string
	// pathDroppedAt is the line of a JSON patch that takes config_path away, or 0.
	pathDroppedAt int
}

// Parse reads a user's kind config, or starts from kind's default when text is
// empty. It adds [containerd.ConfigPatch], and takes out the legacy registry
// settings that cannot stand beside it.
func Parse(text []byte) (*Config, error) {
	document, err := clusterDocument(text)
	if err != nil {
		return nil, err
	}
	c := &Config{document: document}
	if err := c.patchContainerd(); err != nil {
		return nil, err
	}
	return c, nil
}

// Legacy returns the registry settings that Parse took out. They belong in the
// nodes' [containerd.Wiring].
func (c *Config) Legacy() containerd.Legacy { return c.legacy }

// Cluster returns the config as kind's own type, without defaults.
func (c *Config) Cluster() (*v1alpha4.Cluster, error) {
	cluster := &v1alpha4.Cluster{}
	err := c.document.Decode(cluster)
	return cluster, err
}

// YAML returns the config as a file for kind.
func (c *Config) YAML() ([]byte, error) { return yamlfile.Marshal(c.document) }

// SetWorkers adds n workers, at most 100, to a config that has none. A config
// that has another number of them is an error.
func (c *Config) SetWorkers(n int) error {
	if n < 0 || n > maxWorkers {
		return fmt.Errorf("%d workers is not between 0 and %d", n, maxWorkers)
	}
	cluster, err := c.Cluster()
	if err != nil {
		return err
	}
	have := 0
	for _, node := range cluster.Nodes {
		if node.Role == v1alpha4.WorkerRole {
			have++
		}
	}
	if have > 0 && have != n {
		return fmt.Errorf("%d workers were asked for, but the kind config lists %d: leave one of the two out", n, have)
	}
	for range n - have {
		nodes := c.nodes()
		nodes.Content = append(nodes.Content, mapping("role", string(v1alpha4.WorkerRole)))
	}
	return nil
}

// MountHosts mounts dir, a directory of the engine's machine, read-only as
// every node's [containerd.HostsDir]. It fails, changing nothing, when the
// config has its own idea of where those files are.
func (c *Config) MountHosts(dir string) error {
	ours := v1alpha4.Mount{HostPath: dir, ContainerPath: containerd.HostsDir, Readonly: true}
	if err := c.checkHostsAreFree(ours); err != nil {
		return err
	}
	for _, entry := range c.nodes().Content {
		// Decoding it again shows what an alias has gained from its anchor.
		var node v1alpha4.Node
		if err := entry.Decode(&node); err != nil {
			return err
		}
		if slices.Contains(node.ExtraMounts, ours) {
			continue
		}
		var mount yaml.Node
		if err := mount.Encode(ours); err != nil {
			return err
		}
		mounts := sequence(entry, "extraMounts")
		mounts.Content = append(mounts.Content, &mount)
	}
	return nil
}

// checkHostsAreFree returns an error if anything but ours decides a node's hosts.
func (c *Config) checkHostsAreFree(ours v1alpha4.Mount) error {
	if c.pathDroppedAt > 0 {
		return fmt.Errorf("the JSON patch on line %d of the kind config removes containerd's config_path", c.pathDroppedAt)
	}
	for _, dir := range c.dirs {
		if dir != containerd.HostsDir {
			return fmt.Errorf("the kind config sets containerd's config_path to %s", dir)
		}
	}
	cluster, err := c.Cluster()
	if err != nil {
		return err
	}
	for _, node := range cluster.Nodes {
		for _, mount := range node.ExtraMounts {
			if mount != ours && strings.HasPrefix(mount.ContainerPath+"/", containerd.HostsDir+"/") {
				return fmt.Errorf("the kind config mounts %s at %s", mount.HostPath, mount.ContainerPath)
			}
		}
	}
	return nil
}

// nodes returns the list of nodes, spelling out kind's default.
func (c *Config) nodes() *yaml.Node {
	nodes := sequence(c.document.Content[0], "nodes")
	if len(nodes.Content) == 0 {
		nodes.Content = append(nodes.Content, mapping("role", string(v1alpha4.ControlPlaneRole)))
	}
	return nodes
}
