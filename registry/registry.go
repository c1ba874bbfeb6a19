// Package registry is kreg's registry as an [http.Handler]: an OCI registry
// that keeps its data in distribution's layout, and on the same routes a
// pull-through cache of any number of other registries.
//
// A repository whose first element is a host, such as quay.io/org/app, is read
// from that registry on a miss. So is a request with containerd's ns parameter.
package registry

import (
	"io"
	"net/http"

	"github.com/sirupsen/logrus"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/server"
)

// Options configure a Registry. Only Dir is needed.
type Options struct {
	// Dir holds the data. It is created if needed, and serves one Registry at a time.
	Dir string
	// Offline keeps the registry from opening any connection.
	Offline bool
	// Upstreams maps the host in image names, such as "quay.io", to the URL that
	// is asked instead. Only the hosts named here may be at private addresses.
	Upstreams map[string]string
	// Log receives a line for each image that is stored, fetched or refused. The default is no log.
	Log io.Writer
}

// Registry serves the OCI distribution API under /v2/, and the routes that the
// kreg command uses under /kreg/v1/.
type Registry struct {
	server *server.Server
}

// New opens the registry in opts.Dir. It contacts no upstream.
func New(opts Options) (*Registry, error) {
	overlay := api.Settings{Offline: opts.Offline, Upstreams: map[string]api.Upstream{}}
	for host, url := range opts.Upstreams {
		overlay.Upstreams[host] = api.Upstream{URL: url}
	}
	config := server.Options{Dir: opts.Dir, Overlay: overlay}
	if opts.Log != nil {
		log := logrus.New()
		log.SetOutput(opts.Log)
		config.Log = log
	}
	s, err := server.New(config)
	if err != nil {
		return nil, err
	}
	return &Registry{server: s}, nil
}

// ServeHTTP implements [http.Handler].
func (r *Registry) ServeHTTP(w http.ResponseWriter, req *http.Request) { r.server.ServeHTTP(w, req) }

// Close ends the downloads in progress and releases the data directory. Call it
// after the last request.
func (r *Registry) Close() error { return r.server.Close() }
