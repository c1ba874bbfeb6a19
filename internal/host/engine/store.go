package engine

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// DigestsLocalImages reports whether an image has a repository digest even if no
// registry has seen it. Only in Docker's classic store does one prove a pull or push.
func (e *Engine) DigestsLocalImages(ctx context.Context) (bool, error) {
	if e.Podman {
		return true, nil
	}
	return e.ContainerdStore(ctx)
}

// ManifestList returns the entries of podman's manifest list of that name, and none
// for anything else. The Docker API shows such a list as its image for one platform.
func (e *Engine) ManifestList(ctx context.Context, name string) ([]v1.Descriptor, error) {
	if !e.Podman {
		return nil, nil
	}
	path := "/manifests/" + url.PathEscape(name)
	// Asked for a list that it does not hold, podman would ask a registry.
	status, _, err := e.libpod(ctx, http.MethodGet, path+"/exists")
	if err != nil {
		return nil, err
	}
	if status != http.StatusNoContent {
		return nil, nil
	}
	status, body, err := e.libpod(ctx, http.MethodGet, path+"/json")
	if err != nil {
		return nil, err
	}
	if status != http.StatusOK {
		return nil, fmt.Errorf("podman answered %d for the manifest list %s: %s", status, name, body)
	}
	var list v1.IndexManifest
	if err := json.Unmarshal(body, &list); err != nil {
		return nil, fmt.Errorf("reading the manifest list %s: %w", name, err)
	}
	return list.Manifests, nil
}

// libpod calls a route of podman's own API.
func (e *Engine) libpod(ctx context.Context, method, path string) (status int, body []byte, err error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://podman/v4.0.0/libpod"+path, nil)
	if err != nil {
		return 0, nil, err
	}
	transport := &http.Transport{
		DialContext:       func(ctx context.Context, _, _ string) (net.Conn, error) { return e.Dialer()(ctx) },
		DisableKeepAlives: true,
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	body, err = io.ReadAll(response.Body)
	return response.StatusCode, body, err
}
