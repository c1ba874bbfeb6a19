// Package front owns the engine front: the Docker API that a run serves on a
// private socket. It sends the images that clients ask for through kreg, and
// passes all else to the real engine unchanged.
package front

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"sync"

	"github.com/kreg-dev/kreg/internal/hermetic/engineimage"
)

// Options describe a front.
type Options struct {
	// Images has the real engine, which the front does not close.
	Images *engineimage.Supplier
	// Dir is a private folder for the front's files, which lasts as long as it does.
	Dir string
	// Middleware, if set, sees each request before the front does.
	Middleware func(next http.Handler) http.Handler
}

// Front serves the Docker API until it is closed.
type Front struct {
	socket *socket
	server *http.Server
	relay  *relay
	images *imageHandler
	// cancel ends the requests that are under way, which handlers counts.
	cancel   context.CancelFunc
	handlers sync.RWMutex
}

// Start returns once the socket takes connections.
func Start(options Options) (*Front, error) {
	socket, err := listen(options.Dir)
	if err != nil {
		return nil, fmt.Errorf("making a socket for the run's Docker commands: %w", err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	f := &Front{socket: socket, relay: newRelay(ctx, options.Images.Engine), cancel: cancel}
	f.images = newImageHandler(options.Images, f.relay, options.Dir)

	var handler http.Handler = f.images
	if options.Middleware != nil {
		handler = options.Middleware(handler)
	}
	// A run that never calls the engine has no use for the warning.
	warn := sync.OnceFunc(f.images.warnOfBuilder)
	f.server = &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			f.handlers.RLock()
			defer f.handlers.RUnlock()
			warn()
			handler.ServeHTTP(w, withOriginalBody(r))
		}),
		BaseContext: func(net.Listener) context.Context { return ctx },
		ErrorLog:    log.New(io.Discard, "", 0), // The terminal is the command's.
	}
	go func() { _ = f.server.Serve(socket) }() // It returns only when closed.
	return f, nil
}

// Variables lead a Docker client to the front. Those that are empty must be so,
// since the front speaks no TLS, whatever the engine does.
func (f *Front) Variables() map[string]string {
	host := "unix://" + f.socket.Addr().String()
	variables := map[string]string{
		"DOCKER_HOST":       host,
		"DOCKER_TLS":        "",
		"DOCKER_TLS_VERIFY": "",
		"DOCKER_CERT_PATH":  "",
	}
	if f.images.images.Engine.Podman {
		variables["CONTAINER_HOST"] = host // podman's own client, which kind calls, reads no other.
	}
	return variables
}

// Close cuts every connection, waits for the handlers, and removes the socket.
func (f *Front) Close() {
	_ = f.server.Close()
	f.cancel()
	f.images.close()
	f.handlers.Lock()
	defer f.handlers.Unlock()
	f.relay.close()
	f.socket.remove()
}
