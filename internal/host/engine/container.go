package engine

import (
	"archive/tar"
	"bytes"
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/pkg/stdcopy"
)

// ExitError is the failure of a program that ran in a container.
type ExitError struct {
	Program string
	Code    int
	Stderr  string
}

func (e *ExitError) Error() string {
	return fmt.Sprintf("%s exited with %d: %s", e.Program, e.Code, e.Stderr)
}

// notStarted is the exit code when the engine could not start a program. It then
// says why on standard output.
const notStarted = 126

// Exec runs a program in a container and returns its standard output. A nil
// stdin gives it none.
func (e *Engine) Exec(ctx context.Context, name string, stdin []byte, command ...string) ([]byte, error) {
	exec, err := e.ContainerExecCreate(ctx, name, container.ExecOptions{
		Cmd: command, AttachStdin: stdin != nil, AttachStdout: true, AttachStderr: true,
	})
	if err != nil {
		return nil, err
	}
	stream, err := e.ContainerExecAttach(ctx, exec.ID, container.ExecAttachOptions{})
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	// A hijacked connection ignores the context.
	defer context.AfterFunc(ctx, stream.Close)()
	if stdin != nil {
		go func() {
			// A program that stops reading explains itself by its exit code.
			_, _ = stream.Conn.Write(stdin)
			_ = stream.CloseWrite()
		}()
	}
	var stdout, stderr bytes.Buffer
	_, err = stdcopy.StdCopy(&stdout, &stderr, stream.Reader)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if err != nil {
		return nil, err
	}
	code, err := e.exitCode(ctx, exec.ID)
	if err != nil {
		return nil, err
	}
	if code == 0 {
		return stdout.Bytes(), nil
	}
	if code == notStarted && stderr.Len() == 0 {
		return nil, &ExitError{Program: command[0], Code: code, Stderr: strings.TrimSpace(stdout.String())}
	}
	return stdout.Bytes(), &ExitError{Program: command[0], Code: code, Stderr: strings.TrimSpace(stderr.String())}
}

// exitCode waits, since an exec's streams can close just before its exit is recorded.
func (e *Engine) exitCode(ctx context.Context, id string) (int, error) {
	for {
		state, err := e.ContainerExecInspect(ctx, id)
		if err != nil {
			return 0, err
		}
		if !state.Running {
			return state.ExitCode, nil
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// CopyLogs writes both of a container's output streams to w.
func (e *Engine) CopyLogs(ctx context.Context, name string, w io.Writer, options container.LogsOptions) error {
	options.ShowStdout = true
	options.ShowStderr = true
	logs, err := e.ContainerLogs(ctx, name, options)
	if err != nil {
		return err
	}
	defer logs.Close()
	_, err = stdcopy.StdCopy(w, w, logs)
	return err
}

// ReadFile returns a file of a container, which need not be running. The error
// satisfies [IsNotFound] when the container or the file is not there.
func (e *Engine) ReadFile(ctx context.Context, name, path string) ([]byte, error) {
	archive, _, err := e.CopyFromContainer(ctx, name, path)
	if err != nil {
		return nil, err
	}
	defer archive.Close()
	file := tar.NewReader(archive)
	if _, err := file.Next(); err != nil {
		return nil, fmt.Errorf("reading %s: %w", path, err)
	}
	return io.ReadAll(file)
}

// ContainerName returns the name of a container in a list.
func ContainerName(c container.Summary) string {
	for _, path := range c.Names {
		name := strings.TrimPrefix(path, "/")
		// The other names are those of links.
		if !strings.Contains(name, "/") {
			return name
		}
	}
	return c.ID
}
