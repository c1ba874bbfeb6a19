// Package podwiring owns the files that make a node send its pods to kreg, and seal itself
// while it is offline. They work alike on a node that has yet to boot and on one that runs.
//
// The files only say whose the node is, and start an agent. All that can change, the seal
// included, the agent learns from the daemon, so no command has to be alive to undo it.
package podwiring

import (
	_ "embed"
	"fmt"

	"github.com/kreg-dev/kreg/containerd"
	"github.com/kreg-dev/kreg/internal/api"
)

// Paths on a node, as they are in a tar of its root.
const (
	// AgentPath is a bash script. Its first argument is one of the commands that it describes.
	AgentPath = dir + "agent.sh"
	// DropInPath is what makes containerd prepare its base spec, and start the agent.
	DropInPath = "etc/systemd/system/containerd.service.d/kreg-pods.conf"

	dir      = "etc/kreg-pods/"
	unitPath = "etc/systemd/system/kreg-pods.service"
)

// Patterns matches all of the files, for a shell.
const Patterns = dir + "* " + unitPath + " " + DropInPath

var (
	//go:embed agent.sh
	agent []byte
	//go:embed kreg-pods.service
	unit []byte
	//go:embed containerd.conf
	dropIn []byte
)

// Files returns the files for a node that is wired as w says. None needs to be executable.
func Files(w containerd.Wiring) map[string][]byte {
	headers := fmt.Sprintf("%s: %s\n%s: %s\n%s: %s\n",
		api.ClusterHeader, w.Cluster,
		api.ProjectHeader, api.EncodeProject(w.Project),
		api.HomeHeader, w.Host)
	return map[string][]byte{
		AgentPath:        agent,
		DropInPath:       dropIn,
		unitPath:         unit,
		dir + "endpoint": []byte(w.Endpoint + "\n"),
		dir + "headers":  []byte(headers),
	}
}
