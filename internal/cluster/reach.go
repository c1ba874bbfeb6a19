package cluster

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/host/engine"
)

// fetchScript needs only bash, which every node image has.
const fetchScript = `exec 3<>"/dev/tcp/$1/$2" &&
printf 'GET %s HTTP/1.0\r\nHost: %s\r\n\r\n' "$3" "$4" >&3 &&
cat <&3`

// fetchSeconds is how long a node waits for the registry.
const fetchSeconds = "20"

// Reach checks that a node finds the registry at address, and not some other.
func (m *Manager) Reach(ctx context.Context, node Node, address string) error {
	status, err := m.Registry.Status(ctx)
	if err != nil {
		return err
	}
	host, port, _ := net.SplitHostPort(address)
	fetch := []string{"timeout", fetchSeconds, "bash", "-c", fetchScript, "bash", host, port, api.StatusPath, address}
	answer, err := m.Exec(ctx, node, nil, fetch...)
	if err != nil {
		return fmt.Errorf("it cannot reach the registry at %s: %w", address, fetchError(err))
	}
	if bytes.Contains(answer, []byte(status.ID)) {
		return nil
	}
	statusLine, _, _ := strings.Cut(string(answer), "\r\n")
	_, body, _ := bytes.Cut(answer, []byte("\r\n\r\n"))
	var refusal api.Error
	_ = json.Unmarshal(body, &refusal) // Any other body has no message.
	if strings.Contains(statusLine, " 403 ") && refusal.Message != "" {
		return fmt.Errorf("it is refused at %s: %s", address, refusal.Message)
	}
	return fmt.Errorf("what it finds at %s is not this registry (%q)", address, statusLine)
}

// fetchError keeps only the system's reason, which ends bash's first line.
func fetchError(err error) error {
	const timedOut = 124
	exit, ok := errors.AsType[*engine.ExitError](err)
	if !ok {
		return err
	}
	if exit.Code == timedOut {
		return fmt.Errorf("no answer in %s seconds", fetchSeconds)
	}
	if exit.Stderr == "" {
		return err
	}
	line, _, _ := strings.Cut(exit.Stderr, "\n")
	reason := line[strings.LastIndex(line, ":")+1:]
	return errors.New(strings.TrimSpace(reason))
}

func (m *Manager) allReach(ctx context.Context, c Cluster, address string) error {
	return eachNode(c.Nodes, func(node Node) error { return m.Reach(ctx, node, address) })
}
