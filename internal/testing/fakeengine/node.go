package fakeengine

import (
	"bytes"
	"io"
	"io/fs"
	"net"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/docker/go-connections/nat"
	"go.yaml.in/yaml/v3"

	"github.com/kreg-dev/kreg/containerd"
	"github.com/kreg-dev/kreg/internal/cluster/podwiring"
)

// BootLog is what a node has printed once its systemd is up.
const BootLog = "[  OK  ] Reached target \x1b[0;1;39mmulti-user.target\x1b[0m - Multi-User System.\r\n"

// ConfigMapFile is where a control-plane node keeps the ConfigMap that was applied.
const ConfigMapFile = "/var/lib/etcd/local-registry-hosting"

func (c *Container) isNode() bool { return c.Config.Labels[clusterLabel] != "" }
func (c *Container) booted() bool { return strings.Contains(c.Log, BootLog) }

// Forgotten returns the image names that ctr was told to remove on a node.
func (c Container) Forgotten() []string {
	var names []string
	for _, command := range c.Commands {
		if at := slices.Index(command, "rm"); command[0] == "ctr" && at >= 0 {
			names = append(names, command[at+1:]...)
		}
	}
	return names
}

// Restarts counts the restarts of a node's containerd.
func (c Container) Restarts() int {
	restarts := 0
	for _, command := range c.Commands {
		if IsRestart(command) {
			restarts++
		}
	}
	return restarts
}

// IsRestart reports whether a command restarts containerd.
func IsRestart(command []string) bool { return isScript(command, "systemctl restart containerd") }

// AgentCommand returns what a command asks of the agent that wires pods, or "".
func AgentCommand(command []string) string {
	if len(command) != 3 || command[1] != "/"+podwiring.AgentPath {
		return ""
	}
	return command[2]
}

func isScript(command []string, part string) bool {
	return len(command) > 2 && command[0] == "sh" && strings.Contains(command[2], part)
}

// runOnNode has the effect of the commands that kreg runs. It knows a script by
// its main program, and does not interpret it.
func (e *Engine) runOnNode(c *Container, command []string, stdin []byte) *Result {
	switch {
	case isScript(command, "tar -c"):
		return c.readConfiguration()
	case isScript(command, "tar -x"):
		return c.writeConfiguration(stdin, command[4:])
	case isScript(command, "cp -RLn"):
		return c.copyToHostsDir(command[4:])
	case IsRestart(command), command[0] == "ctr", command[0] == "kubeadm", command[0] == "cat":
		return &Result{}
	case isScript(command, "systemctl restart kreg-pods"), AgentCommand(command) != "":
		return &Result{}
	case command[0] == "timeout":
		// The last arguments are the host, port and path of a GET, and its Host header.
		args := command[len(command)-4:]
		return e.fetch(c, args[0], args[1], args[2], args[3])
	case command[0] == "kubectl":
		return c.kubectl(command, stdin)
	case slices.Equal(command, []string{"containerd", "config", "dump"}):
		return &Result{Stdout: "version = 4\n"}
	}
	return &Result{Stdout: "OCI runtime exec failed: " + command[0] + ": executable file not found", Code: 126}
}

// mounted returns the files of the folder that is mounted as containerd.HostsDir.
func (c *Container) mounted() map[string]string {
	files := map[string]string{}
	for _, mount := range c.summary().Mounts {
		if mount.Destination != containerd.HostsDir || c.unmounted {
			continue
		}
		dir := os.DirFS(mount.Source)
		_ = fs.WalkDir(dir, ".", func(name string, _ fs.DirEntry, _ error) error {
			if content, err := fs.ReadFile(dir, name); err == nil {
				files[path.Join(containerd.HostsDir, name)] = string(content)
			}
			return nil
		})
	}
	return files
}

func (c *Container) readConfiguration() *Result {
	found := map[string]string{}
	for _, files := range []map[string]string{c.Files, c.mounted()} {
		for name, content := range files {
			if strings.HasPrefix(name, "/etc/") {
				found[name[1:]] = content
			}
		}
	}
	return &Result{Stdout: string(pack(found))}
}

func (c *Container) writeConfiguration(archive []byte, stale []string) *Result {
	files, err := unpack(bytes.NewReader(archive))
	if err != nil {
		return &Result{Stderr: "tar: " + err.Error(), Code: 2}
	}
	for name, content := range c.mounted() {
		c.Files[name] = content
	}
	c.unmounted = true
	for _, name := range stale {
		delete(c.Files, "/"+name)
	}
	for name, content := range files {
		c.Files["/"+name] = content
	}
	return &Result{}
}

func (c *Container) copyToHostsDir(dirs []string) *Result {
	for _, dir := range dirs {
		for name, content := range c.Files {
			rest, inside := strings.CutPrefix(name, dir+"/")
			target := path.Join(containerd.HostsDir, rest)
			if inside && c.Files[target] == "" {
				c.Files[target] = content
			}
		}
	}
	return &Result{}
}

// fetch reaches only the servers of containers that share a network with the node.
func (e *Engine) fetch(node *Container, host, port, route, hostHeader string) *Result {
	target := e.find(host)
	onNodesNetwork := func(name string) bool { return slices.Contains(node.Networks, name) }
	if target == nil || !slices.ContainsFunc(target.Networks, onNodesNetwork) {
		return &Result{Stderr: "bash: " + host + ": Name or service not known", Code: 1}
	}
	refused := &Result{Stderr: "bash: connect: Connection refused", Code: 1}
	if !target.running() || target.HostConfig.PortBindings[nat.Port(port+"/tcp")] == nil {
		return refused
	}
	conn, err := net.Dial("tcp", target.address)
	if err != nil {
		return refused
	}
	defer conn.Close()
	// A failure shows as an answer that is cut short.
	_, _ = io.WriteString(conn, "GET "+route+" HTTP/1.0\r\nHost: "+hostHeader+"\r\n\r\n")
	answer, _ := io.ReadAll(conn)
	return &Result{Stdout: string(answer)}
}

// kubectl knows the ConfigMap of the local registry, and has no pods. Other commands print nothing.
func (c *Container) kubectl(command []string, stdin []byte) *Result {
	if slices.Contains(command, "--raw=/api/v1/pods") {
		return &Result{Stdout: `{"items": []}`}
	}
	if slices.Contains(command, "apply") {
		c.Files[ConfigMapFile] = string(stdin)
	}
	if !slices.Contains(command, "configmap/local-registry-hosting") {
		return &Result{}
	}
	var configMap struct{ Data map[string]string }
	if yaml.Unmarshal([]byte(c.Files[ConfigMapFile]), &configMap) != nil || configMap.Data == nil {
		return &Result{Stderr: `configmaps "local-registry-hosting" not found`, Code: 1}
	}
	return &Result{Stdout: configMap.Data["localRegistryHosting.v1"]}
}
