// Package front owns the engine front: the Docker API that a run serves on a
// private socket. It sends the images that clients ask for through kreg, and
// passes all else to the real engine unchanged.
package front

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"sync"

	"github.com/kreg-dev/kreg/internal/host/engine"
)

// Options describe a front.
type Options struct {
	// Engine is the real one. The front does not close it.
	Engine *engine.Engine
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
	f := &Front{socket: socket, relay: newRelay(ctx, options.Engine), cancel: cancel}

	var handler http.Handler = f.relay
	if options.Middleware != nil {
		handler = options.Middleware(handler)
	}
	f.server = &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			f.handlers.RLock()
			defer f.handlers.RUnlock()
			handler.ServeHTTP(w, withOriginalBody(r))
		}),
		ErrorLog: log.New(io.Discard, "", 0), // The terminal is the command's.
	}
	go func() { _ = f.server.Serve(socket) }() // It returns only when closed.
	return f, nil
}

// Variables lead a Docker client to the front. Those that are empty must be so,
// since the front speaks no TLS, whatever the engine does.
func (f *Front) Variables() map[string]string {
	return map[string]string{
		"DOCKER_HOST":       "unix://" + f.socket.Addr().String(),
		"DOCKER_TLS":        "",
		"DOCKER_TLS_VERIFY": "",
		"DOCKER_CERT_PATH":  "",
	}
}

// Close cuts every connection, waits for the handlers, and removes the socket.
func (f *Front) Close() {
	_ = f.server.Close()
	f.cancel()
	f.handlers.Lock()
	defer f.handlers.Unlock()
	f.relay.close()
	f.socket.remove()
}
