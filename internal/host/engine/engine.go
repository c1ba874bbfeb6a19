// Package engine owns the connection to the container engine: finding Docker or
// podman, and the few operations that take more than one call of its API.
package engine

import (
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/docker/cli/cli/config"
	"github.com/docker/cli/cli/connhelper"
	"github.com/docker/docker/api/types"
	"github.com/docker/docker/client"
	"github.com/docker/go-connections/tlsconfig"
	v1 "github.com/google/go-containerregistry/pkg/v1"
)

const connectTimeout = 15 * time.Second

// Engine is a client of an engine that has answered.
type Engine struct {
	*client.Client
	Location Location
	// Platform is that of the containers that the engine runs natively.
	Platform v1.Platform
	// Podman is whether podman stands behind the Docker API.
	Podman  bool
	Version string
	// APIVersion is the newest that the engine speaks.
	APIVersion string
}

// Connect finds the engine and checks that it answers. The error matches
// [ErrNone] when there is none to find, or its socket file does not exist.
func Connect(ctx context.Context) (*Engine, error) {
	location, err := Locate()
	if err != nil {
		return nil, err
	}
	api, err := location.newClient()
	if err != nil {
		return nil, fmt.Errorf("cannot use the engine at %s, from %s: %w", location.Host, location.Reason, err)
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	version, err := api.ServerVersion(ctx)
	if err != nil {
		api.Close()
		return nil, &noAnswerError{location: location, cause: err, absent: location.socketMissing()}
	}
	if version.Os != "linux" {
		api.Close()
		return nil, fmt.Errorf("the engine at %s runs %s containers: switch it to Linux containers",
			location.Host, version.Os)
	}
	return &Engine{
		Client:     api,
		Location:   location,
		Platform:   v1.Platform{OS: version.Os, Architecture: version.Arch},
		Podman:     slices.ContainsFunc(version.Components, isPodman),
		Version:    version.Version,
		APIVersion: version.APIVersion,
	}, nil
}

func isPodman(component types.ComponentVersion) bool {
	return strings.Contains(component.Name, "Podman")
}

// noAnswerError is the failure of the first request to an engine.
type noAnswerError struct {
	location Location
	cause    error
	// absent is whether there is nothing at the location at all.
	absent bool
}

func (e *noAnswerError) Error() string {
	return fmt.Sprintf("the engine at %s, from %s, does not answer (%v): start it, and check it with `docker version`",
		e.location.Host, e.location.Reason, e.cause)
}

func (e *noAnswerError) Unwrap() error { return e.cause }

func (e *noAnswerError) Is(target error) bool { return e.absent && target == ErrNone }

func (l Location) newClient() (*client.Client, error) {
	options := []client.Opt{client.WithVersionFromEnv(), client.WithAPIVersionNegotiation()}
	helper, err := connhelper.GetConnectionHelper(l.Host)
	if err != nil {
		return nil, err
	}
	if helper != nil {
		options = append(options, client.WithHost(helper.Host), client.WithDialContext(helper.Dialer))
		return client.NewClientWithOpts(options...)
	}
	if l.tls && strings.HasPrefix(l.Host, "tcp://") {
		secure, err := l.tlsClient()
		if err != nil {
			return nil, err
		}
		options = append(options, client.WithHTTPClient(secure))
	}
	options = append(options, client.WithHost(l.Host))
	return client.NewClientWithOpts(options...)
}

func (l Location) tlsClient() (*http.Client, error) {
	config, err := tlsconfig.Client(tlsconfig.Options{
		CAFile:             existing(filepath.Join(l.tlsDir, "ca.pem")),
		CertFile:           existing(filepath.Join(l.tlsDir, "cert.pem")),
		KeyFile:            existing(filepath.Join(l.tlsDir, "key.pem")),
		InsecureSkipVerify: l.skipVerify,
	})
	if err != nil {
		return nil, err
	}
	return &http.Client{Transport: &http.Transport{TLSClientConfig: config}, CheckRedirect: client.CheckRedirect}, nil
}

// Program returns the name of the engine's own command line: docker or podman.
func (e *Engine) Program() string {
	if e.Podman {
		return "podman"
	}
	return "docker"
}

// ContainerdStore reports whether Docker keeps its images in containerd. Such an
// image's ID is the digest of its manifest or index, and not that of its config.
func (e *Engine) ContainerdStore(ctx context.Context) (bool, error) {
	info, err := e.Info(ctx)
	if err != nil {
		return false, err
	}
	return slices.Contains(info.DriverStatus, [2]string{"driver-type", "io.containerd.snapshotter.v1"}), nil
}

// Rootless reports whether root in a container is the user outside it.
func (e *Engine) Rootless(ctx context.Context) (bool, error) {
	info, err := e.Info(ctx)
	if err != nil {
		return false, err
	}
	return slices.Contains(info.SecurityOptions, "name=rootless"), nil
}

// ConfiguredProxy returns the proxy variables that the docker CLI would give to
// a container, from its config.json.
func (e *Engine) ConfiguredProxy() map[string]string {
	variables := map[string]string{}
	if file, err := config.Load(configDir()); err == nil {
		for name, value := range file.ParseProxyConfig(e.Location.Host, nil) {
			variables[name] = *value
		}
	}
	return variables
}
