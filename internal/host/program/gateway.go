package program

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/kreg-dev/kreg/internal/image/imageref"
)

// Gateway returns the route by which downloads are recorded and replayed. It may
// start the daemon. With a nil one, downloads go straight to their hosts.
type Gateway func(ctx context.Context) (Route, error)

// Route leads through the gateway. The zero value leads straight to the host.
type Route struct {
	// Env is for [Command.Env].
	Env    []string
	Client *http.Client
}

// To returns the route to a location, as helm, kustomize or git takes it. It
// starts nothing for one that the gateway would never see.
func (g Gateway) To(ctx context.Context, location string) (Route, error) {
	if g == nil || !MayDownload(location) {
		return Route{}, nil
	}
	return g(ctx)
}

// Output is like the package's [Output], for a program that reads from location.
func (g Gateway) Output(ctx context.Context, location, name string, args ...string) ([]byte, error) {
	route, err := g.To(ctx, location)
	if err != nil {
		return nil, err
	}
	return Command{Name: name, Args: args, Env: route.Env}.Output(ctx)
}

// Get requests an address. The caller checks the status, and closes the body.
func (g Gateway) Get(ctx context.Context, address string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	route, err := g.To(ctx, address)
	if err != nil {
		return nil, err
	}
	return cmp.Or(route.Client, http.DefaultClient).Do(request)
}

// MayDownload reports whether a location may be read over HTTP from another
// machine. A name that is no path may be, as with helm's REPO/CHART.
func MayDownload(location string) bool {
	if _, err := os.Stat(location); err == nil {
		return false
	}
	// kustomize takes a git:: before a URL.
	u, err := url.Parse(strings.TrimPrefix(location, "git::"))
	if err != nil {
		return false // git's USER@HOST:PATH is one such.
	}
	switch u.Scheme {
	case "http", "https", "oci":
		return !imageref.IsLoopback(u.Host)
	case "":
		return strings.Contains(location, "/") && !strings.HasPrefix(location, ".") && !strings.HasPrefix(location, "/")
	default:
		return false
	}
}
