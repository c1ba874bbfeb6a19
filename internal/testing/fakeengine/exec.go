package fakeengine

import (
	"encoding/json"
	"io"
	"net/http"

	"github.com/docker/docker/api/types/container"
)

// Result is how a command in a container ended.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// execution is one exec, from its creation on.
type execution struct {
	container *Container
	options   container.ExecOptions
	code      int
}

func (e *Engine) routeExec() {
	e.routeContainer("POST /containers/{name}/exec", e.createExec)
	e.routes.HandleFunc("POST /exec/{id}/start", e.startExec)
	e.route("GET /exec/{id}/json", func(r *http.Request) reply {
		return success(container.ExecInspect{ExitCode: e.execs[r.PathValue("id")].code})
	})
}

func (e *Engine) createExec(c *Container, r *http.Request) reply {
	if c.State != container.StateRunning {
		return failure(http.StatusConflict, "Container %s is not running", c.ID)
	}
	run := &execution{container: c}
	if err := json.NewDecoder(r.Body).Decode(&run.options); err != nil {
		return failure(http.StatusBadRequest, "%v", err)
	}
	if c.isNode() && !c.booted() {
		// On cgroup v2 this leaves a process where systemd needs there to be none.
		e.t.Errorf("%s got an exec before its systemd was up: %q", c.Name, run.options.Cmd)
	}
	c.Commands = append(c.Commands, run.options.Cmd)
	id := e.newID()
	e.execs[id] = run
	return success(container.ExecCreateResponse{ID: id})
}

// startExec takes over the connection, which then carries the command's streams.
func (e *Engine) startExec(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	conn, stream, err := http.NewResponseController(w).Hijack()
	if err != nil {
		e.t.Error(err)
		return
	}
	defer conn.Close()
	_, _ = io.WriteString(conn, "HTTP/1.1 101 UPGRADED\r\nConnection: Upgrade\r\nUpgrade: tcp\r\n\r\n")

	var run *execution
	var custom func([]string, []byte) *Result
	e.locked(func() {
		run = e.execs[r.PathValue("id")]
		custom = run.container.Exec
	})
	var stdin []byte
	if run.options.AttachStdin {
		stdin, _ = io.ReadAll(stream)
	}
	var result *Result
	if custom != nil {
		result = custom(run.options.Cmd, stdin)
	}
	e.locked(func() {
		if result == nil {
			result = e.runOnNode(run.container, run.options.Cmd, stdin)
		}
		run.code = result.Code
	})
	_, _ = conn.Write(multiplex(result.Stdout, result.Stderr))
}
