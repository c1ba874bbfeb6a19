package egress

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/pkg/stdcopy"

	"github.com/kreg-dev/kreg/internal/host/engine"
	"github.com/kreg-dev/kreg/internal/host/selfimage"
)

// RelayCommand is the hidden command of kreg that calls Relay.
const RelayCommand = "relay"

// connected is the byte by which Relay says that it has a connection.
const connected = '+'

// containerDialTimeout bounds the wait for a connection within the engine's networks.
const containerDialTimeout = 5 * time.Second

// tunnel connects to address from the daemon's container, through a second
// process there. The daemon takes no part, so it can stay offline.
func tunnel(ctx context.Context, e *engine.Engine, daemon, address string) (net.Conn, error) {
	if daemon == "" {
		return nil, errors.New("only the engine's containers can reach it; " +
			"give the upstream an address that this machine can reach too")
	}
	exec, err := e.ContainerExecCreate(ctx, daemon, container.ExecOptions{
		Cmd:          []string{selfimage.Entrypoint, RelayCommand, address},
		AttachStdin:  true,
		AttachStdout: true,
		AttachStderr: true,
	})
	if err != nil {
		return nil, err
	}
	stream, err := e.ContainerExecAttach(ctx, exec.ID, container.ExecAttachOptions{})
	if err != nil {
		return nil, err
	}
	near, far := net.Pipe()
	var stderr bytes.Buffer
	go func() {
		_, _ = stdcopy.StdCopy(far, &stderr, stream.Reader)
		_ = far.Close()
	}()
	go func() {
		_, _ = io.Copy(stream.Conn, far)
		stream.Close()
	}()
	stop := context.AfterFunc(ctx, stream.Close)
	defer stop()
	if _, err := near.Read(make([]byte, 1)); err != nil {
		_ = near.Close()
		reason := strings.TrimPrefix(stderr.String(), "kreg:")
		return nil, fmt.Errorf("from the container %s: %s", daemon, strings.TrimSpace(reason))
	}
	return near, nil
}

// Relay joins in and out to a TCP address until either side closes.
func Relay(ctx context.Context, address string, in io.Reader, out io.Writer) error {
	direct := net.Dialer{Timeout: containerDialTimeout}
	conn, err := direct.DialContext(ctx, "tcp", address)
	if err != nil {
		return err
	}
	defer conn.Close()
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	defer stop()
	if _, err := out.Write([]byte{connected}); err != nil {
		return err
	}
	go func() {
		_, _ = io.Copy(conn, in)
		_ = conn.Close()
	}()
	if _, err := io.Copy(out, conn); !errors.Is(err, net.ErrClosed) {
		return err
	}
	return nil
}
