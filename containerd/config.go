// Package containerd writes the configuration that sends a kind node's pulls to
// kreg: the config_path setting, and the hosts.toml files under that path. It
// only turns values into text, and touches no node.
package containerd

// HostsDir is the directory of a node that holds its hosts.toml files.
const HostsDir = "/etc/containerd/certs.d"

// ConfigPatch is the entry of kind's containerdConfigPatches that makes
// containerd read [HostsDir].
//
// The setting is needed on every version: it has a default only from containerd
// 2.2, and the default of 2.2.0 disables mirrors. The patch has no version line,
// because kind skips a patch whose version differs from the node's.
const ConfigPatch = `[plugins."io.containerd.grpc.v1.cri".registry]
  config_path = "` + HostsDir + `"
`
