package fakeengine

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/docker/docker/api/types/network"
	"github.com/docker/docker/api/types/volume"
)

// SetNetwork gives a network these options, and makes it if need be.
func (e *Engine) SetNetwork(name string, options map[string]string) {
	e.locked(func() {
		e.networks = slices.DeleteFunc(e.networks, func(n network.Summary) bool { return n.Name == name })
		e.networks = append(e.networks, network.Summary{Name: name, ID: e.newID(), Options: options})
	})
}

// Volumes returns the names of all volumes, sorted.
func (e *Engine) Volumes() []string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Sorted(maps.Keys(e.volumes))
}

func (e *Engine) routeNetworks() {
	e.route("GET /networks", func(*http.Request) reply { return success(e.networks) })
	e.route("GET /networks/{name}", e.inspectNetwork)
	e.route("POST /networks/create", e.createNetwork)
	e.route("POST /networks/{name}/connect", e.connectNetwork)
	e.route("GET /volumes/{name}", e.inspectVolume)
	e.route("DELETE /volumes/{name}", e.removeVolume)
}

func (e *Engine) inspectNetwork(r *http.Request) reply {
	for _, n := range e.networks {
		if n.Name == r.PathValue("name") {
			return success(n)
		}
	}
	return failure(http.StatusNotFound, "network %s not found", r.PathValue("name"))
}

func (e *Engine) createNetwork(r *http.Request) reply {
	var request network.CreateRequest
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		return failure(http.StatusBadRequest, "%v", err)
	}
	const masquerade = "com.docker.network.bridge.enable_ip_masquerade"
	if e.flavor == Podman && request.Options[masquerade] != "" {
		return failure(http.StatusInternalServerError, "unsupported bridge network option %s", masquerade)
	}
	created := network.Summary{Name: request.Name, ID: e.newID(), Options: request.Options, Created: time.Now()}
	e.networks = append(e.networks, created)
	return success(network.CreateResponse{ID: created.ID})
}

func (e *Engine) connectNetwork(r *http.Request) reply {
	var request network.ConnectOptions
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		return failure(http.StatusBadRequest, "%v", err)
	}
	c := e.find(request.Container)
	if c == nil {
		return failure(http.StatusNotFound, "No such container: %s", request.Container)
	}
	if slices.Contains(c.Networks, r.PathValue("name")) {
		return failure(http.StatusForbidden, "endpoint with name %s already exists in the network", c.Name)
	}
	c.Networks = append(c.Networks, r.PathValue("name"))
	return reply{status: http.StatusOK}
}

func (e *Engine) inspectVolume(r *http.Request) reply {
	name := r.PathValue("name")
	if e.volumes[name] == "" {
		return failure(http.StatusNotFound, "get %s: no such volume", name)
	}
	return success(volume.Volume{Name: name, Mountpoint: e.volumes[name]})
}

func (e *Engine) removeVolume(r *http.Request) reply {
	name := r.PathValue("name")
	if e.volumes[name] == "" {
		return failure(http.StatusNotFound, "get %s: no such volume", name)
	}
	for _, c := range e.containers {
		for _, mount := range c.HostConfig.Mounts {
			if mount.Source == name {
				return failure(http.StatusConflict, "remove %s: volume is in use", name)
			}
		}
	}
	delete(e.volumes, name)
	return noContent()
}
