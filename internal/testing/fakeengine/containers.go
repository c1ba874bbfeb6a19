package fakeengine

import (
	"archive/tar"
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/network"
	"github.com/docker/docker/pkg/stdcopy"
)

// Container is one of the engine's. Change it only within [Engine.Edit].
type Container struct {
	ID, Name string
	// ImageID is what Config.Image meant when the container was made.
	ImageID    string
	Config     container.Config
	HostConfig container.HostConfig
	State      container.ContainerState
	StartedAt  time.Time
	Networks   []string
	// Files are contents by absolute path.
	Files map[string]string
	// Log is what the container has printed.
	Log string
	// Commands are those that were run in it by exec.
	Commands [][]string
	// Exec, if set, answers a command before the fake does, unless it returns nil.
	// It runs with the engine unlocked.
	Exec func(command []string, stdin []byte) *Result

	// address is the HOST:PORT of the server that runs in it, if any.
	address    string
	stopServer func()
	// unmounted is whether a node has replaced its mounted hosts with a copy.
	unmounted bool
}

// Add puts a container into the engine. It runs unless its State says otherwise.
func (e *Engine) Add(c Container) {
	e.locked(func() { e.add(&c) })
}

func (e *Engine) add(c *Container) {
	c.ID = e.newID()
	if c.State == "" {
		c.State = container.StateRunning
	}
	if c.Files == nil {
		c.Files = map[string]string{}
	}
	if image := e.findImage(c.Config.Image); image != nil {
		c.ImageID = image.ID
	}
	e.containers = append(e.containers, c)
}

// Edit changes a container.
func (e *Engine) Edit(name string, change func(*Container)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	c := e.find(name)
	if c == nil {
		e.t.Errorf("the engine has no container %s", name)
		return
	}
	change(c)
}

// Container returns a copy of a container as it is now.
func (e *Engine) Container(name string) Container {
	var copied Container
	e.Edit(name, func(c *Container) {
		copied = *c
		copied.Files = maps.Clone(c.Files)
		copied.Networks = slices.Clone(c.Networks)
	})
	return copied
}

// Containers returns the names of all containers, sorted.
func (e *Engine) Containers() []string {
	var names []string
	e.locked(func() {
		for _, c := range e.containers {
			names = append(names, c.Name)
		}
	})
	slices.Sort(names)
	return names
}

// Stop stops a container, as `docker stop` does.
func (e *Engine) Stop(name string) { e.Edit(name, (*Container).stop) }

// Remove deletes a container, as `docker rm --force` does.
func (e *Engine) Remove(name string) { e.Edit(name, e.remove) }

func (e *Engine) remove(c *Container) {
	c.stop()
	e.containers = slices.DeleteFunc(e.containers, func(other *Container) bool { return other == c })
}

func (c *Container) stop() {
	if c.stopServer != nil {
		c.stopServer()
		c.stopServer = nil
	}
	c.State = container.StateExited
}

func (c *Container) running() bool {
	return c.State == container.StateRunning || c.State == container.StatePaused
}

func (e *Engine) find(name string) *Container {
	for _, c := range e.containers {
		if c.Name == name || c.ID == name {
			return c
		}
	}
	return nil
}

func (e *Engine) routeContainers() {
	e.route("GET /containers/json", e.listContainers)
	e.route("POST /containers/create", e.createContainer)
	e.routeContainer("GET /containers/{name}/json", e.inspectContainer)
	e.routeContainer("GET /containers/{name}/logs", readLog)
	e.routeContainer("GET /containers/{name}/archive", copyOut)
	e.routeContainer("PUT /containers/{name}/archive", e.copyIn)
	e.routeContainer("POST /containers/{name}/start", e.startContainer)
	e.routeContainer("POST /containers/{name}/stop", func(c *Container, _ *http.Request) reply {
		c.stop()
		return noContent()
	})
	e.routeContainer("POST /containers/{name}/unpause", func(c *Container, _ *http.Request) reply {
		c.State = container.StateRunning
		return noContent()
	})
	e.routeContainer("POST /containers/{name}/rename", func(c *Container, r *http.Request) reply {
		name := r.FormValue("name")
		if e.find(name) != nil {
			return failure(http.StatusConflict, "%s", e.nameConflict(name))
		}
		c.Name = name
		return noContent()
	})
	e.routeContainer("DELETE /containers/{name}", func(c *Container, r *http.Request) reply {
		if c.running() && r.FormValue("force") == "" {
			return failure(http.StatusConflict, "cannot remove the running container %s", c.Name)
		}
		e.remove(c)
		return noContent()
	})
}

func (e *Engine) routeContainer(pattern string, handle func(*Container, *http.Request) reply) {
	e.route(pattern, func(r *http.Request) reply {
		c := e.find(r.PathValue("name"))
		if c == nil {
			return failure(http.StatusNotFound, "No such container: %s", r.PathValue("name"))
		}
		return handle(c, r)
	})
}

func (e *Engine) nameConflict(name string) string {
	if e.flavor == Podman {
		return fmt.Sprintf("creating container storage: the container name %q is already in use by another", name)
	}
	return fmt.Sprintf("Conflict. The container name %q is already in use by another container", "/"+name)
}

func (e *Engine) listContainers(r *http.Request) reply {
	filter, err := filters.FromJSON(r.FormValue("filters"))
	if err != nil {
		return failure(http.StatusBadRequest, "%v", err)
	}
	list := []container.Summary{}
	for _, c := range e.containers {
		visible := c.running() || r.FormValue("all") != ""
		if visible && filter.MatchKVList("label", c.Config.Labels) {
			list = append(list, c.summary())
		}
	}
	return success(list)
}

func (c *Container) summary() container.Summary {
	summary := container.Summary{
		ID:              c.ID,
		Names:           []string{"/" + c.Name},
		Image:           c.Config.Image,
		ImageID:         c.ImageID,
		Labels:          c.Config.Labels,
		State:           c.State,
		NetworkSettings: &container.NetworkSettingsSummary{Networks: c.endpoints()},
	}
	for port, bindings := range c.HostConfig.PortBindings {
		public, _ := strconv.ParseUint(bindings[0].HostPort, 10, 16)
		published := container.Port{PrivatePort: uint16(port.Int()), PublicPort: uint16(public), Type: port.Proto()}
		summary.Ports = append(summary.Ports, published)
	}
	for _, bind := range c.HostConfig.Binds {
		parts := strings.Split(bind, ":")
		summary.Mounts = append(summary.Mounts, container.MountPoint{Source: parts[0], Destination: parts[1]})
	}
	return summary
}

func (c *Container) endpoints() map[string]*network.EndpointSettings {
	endpoints := map[string]*network.EndpointSettings{}
	for _, name := range c.Networks {
		endpoints[name] = &network.EndpointSettings{IPAddress: "192.0.2.2"}
	}
	return endpoints
}

func (e *Engine) inspectContainer(c *Container, _ *http.Request) reply {
	state := &container.State{
		Status:     c.State,
		Running:    c.running(),
		Paused:     c.State == container.StatePaused,
		StartedAt:  c.StartedAt.Format(time.RFC3339Nano),
		FinishedAt: time.Time{}.Format(time.RFC3339Nano),
	}
	return success(container.InspectResponse{
		ContainerJSONBase: &container.ContainerJSONBase{
			ID: c.ID, Name: "/" + c.Name, Image: c.ImageID, State: state, HostConfig: &c.HostConfig,
		},
		Config:          &c.Config,
		Mounts:          c.summary().Mounts,
		NetworkSettings: &container.NetworkSettings{Networks: c.endpoints()},
	})
}

func (e *Engine) createContainer(r *http.Request) reply {
	var request container.CreateRequest
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		return failure(http.StatusBadRequest, "%v", err)
	}
	name := r.URL.Query().Get("name")
	if e.find(name) != nil {
		return failure(http.StatusConflict, "%s", e.nameConflict(name))
	}
	if e.findImage(request.Image) == nil {
		return failure(http.StatusNotFound, "No such image: %s", request.Image)
	}
	for _, mount := range request.HostConfig.Mounts {
		if e.volumes[mount.Source] == "" {
			e.volumes[mount.Source] = e.t.TempDir()
		}
	}
	c := &Container{
		Name:       name,
		Config:     *request.Config,
		HostConfig: *request.HostConfig,
		State:      container.StateCreated,
		Networks:   []string{string(request.HostConfig.NetworkMode)},
	}
	e.add(c)
	return success(container.CreateResponse{ID: c.ID})
}

func (e *Engine) startContainer(c *Container, _ *http.Request) reply {
	if c.running() {
		return reply{status: http.StatusNotModified}
	}
	c.State = container.StateRunning
	c.StartedAt = time.Now()
	if slices.Contains(c.Config.Cmd, "serve") {
		return e.serveRegistry(c)
	}
	return noContent()
}

// readLog never follows.
func readLog(c *Container, _ *http.Request) reply {
	if c.Config.Tty {
		return reply{status: http.StatusOK, body: []byte(c.Log)}
	}
	return reply{status: http.StatusOK, body: multiplex(c.Log, "")}
}

// multiplex frames two streams as the engine does where there is no terminal.
func multiplex(stdout, stderr string) []byte {
	var frames bytes.Buffer
	_, _ = io.WriteString(stdcopy.NewStdWriter(&frames, stdcopy.Stdout), stdout)
	_, _ = io.WriteString(stdcopy.NewStdWriter(&frames, stdcopy.Stderr), stderr)
	return frames.Bytes()
}

func copyOut(c *Container, r *http.Request) reply {
	file := r.FormValue("path")
	found := map[string]string{}
	for name, content := range c.Files {
		if rest, inside := strings.CutPrefix(name+"/", file+"/"); inside {
			found[path.Join(path.Base(file), rest)] = content
		}
	}
	if len(found) == 0 {
		return failure(http.StatusNotFound, "Could not find the file %s in container %s", file, c.Name)
	}
	stat := success(container.PathStat{Name: path.Base(file), Size: int64(len(c.Files[file]))})
	return reply{
		status: http.StatusOK,
		header: map[string]string{"X-Docker-Container-Path-Stat": base64.StdEncoding.EncodeToString(stat.body)},
		body:   pack(found),
	}
}

func pack(files map[string]string) []byte {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		// Nothing can fail in memory.
		_ = w.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(files[name]))})
		_, _ = io.WriteString(w, files[name])
	}
	_ = w.Close()
	return archive.Bytes()
}

func unpack(archive io.Reader) (map[string]string, error) {
	files := map[string]string{}
	r := tar.NewReader(archive)
	for {
		header, err := r.Next()
		if errors.Is(err, io.EOF) {
			return files, nil
		}
		if err != nil {
			return nil, err
		}
		content, err := io.ReadAll(r)
		if err != nil {
			return nil, err
		}
		if header.Typeflag == tar.TypeReg {
			files[header.Name] = string(content)
		}
	}
}
