package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// Command returns a run of the engine's own command line, aimed at this engine.
func (e *Engine) Command(ctx context.Context, args ...string) (*exec.Cmd, error) {
	program, err := exec.LookPath(e.Program())
	if err != nil {
		return nil, fmt.Errorf("the engine at %s needs its command line: %w", e.Location.Host, err)
	}
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = os.Environ()
	cmd.WaitDelay = time.Second
	// podman does not read DOCKER_HOST, and would use the user's own store.
	if e.Podman && e.Location.Chosen && strings.HasPrefix(e.Location.Host, "unix://") {
		cmd.Env = append(cmd.Env, "CONTAINER_HOST="+e.Location.Host)
	}
	return cmd, nil
}

// OwnBuilder returns buildx's name for the builder inside Docker, which is that of
// the Docker context.
func (e *Engine) OwnBuilder() string {
	name, _ := currentContext()
	if name == "" || os.Getenv("DOCKER_HOST") != "" {
		return "default"
	}
	return name
}

// FixedBuilder returns the builder that buildx uses whatever DOCKER_HOST says, or ""
// if that is the engine's own. A choice without --global holds for one DOCKER_HOST.
func FixedBuilder() string {
	name := os.Getenv("BUILDX_BUILDER")
	var current struct {
		Name   string
		Global bool
	}
	dir := cmp.Or(os.Getenv("BUILDX_CONFIG"), filepath.Join(configDir(), "buildx"))
	text, _ := os.ReadFile(filepath.Join(dir, "current")) // Most users have none.
	if name == "" && json.Unmarshal(text, &current) == nil && current.Global {
		name = current.Name
	}
	if name == "default" {
		return ""
	}
	return name
}

// OwnAddress returns the address at which the engine reaches what this machine
// reaches at HOST:PORT. A port of a remote engine's machine is on its loopback, the
// only place from which Docker pulls over plain HTTP unasked.
func (e *Engine) OwnAddress(address string) string {
	host, port, err := net.SplitHostPort(address)
	if err != nil || host != e.Location.RemoteHost() {
		return address
	}
	return net.JoinHostPort("127.0.0.1", port)
}

// PullImage has the engine pull an image, through its mirrors. It goes by the
// command line, which holds the logins.
func (e *Engine) PullImage(ctx context.Context, name string) error {
	cmd, err := e.Command(ctx, "pull", "--quiet", name)
	if err != nil {
		return err
	}
	output, err := cmd.CombinedOutput()
	if err != nil {
		return fmt.Errorf("`%s pull` failed (%w): %s", e.Program(), err, strings.TrimSpace(string(output)))
	}
	return nil
}
