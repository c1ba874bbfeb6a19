package server

import (
	"context"
	"errors"
	"net"
	"net/http"
	"time"
)

// Limits on connections.
const (
	headerTimeout  = 20 * time.Second
	idleTimeout    = 2 * time.Minute
	maxHeaderBytes = 32 << 10
	// shutdownGrace is how long transfers may go on once the daemon is told to stop.
	shutdownGrace = 30 * time.Second
	// fillGrace is the part of that for the downloads that no client waits for.
	fillGrace = 10 * time.Second
)

// Serve answers on listener until ctx ends, and then lets transfers finish.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{
		Handler:           s,
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}

	s.log.Info("stopping")
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace)
	defer cancel()
	s.pods.Close()
	s.gateway.Close()
	s.oci.Drain(grace)
	err := server.Shutdown(grace)
	if errors.Is(err, context.DeadlineExceeded) {
		s.log.Warnf("cutting the transfers that did not finish within %s", shutdownGrace)
		return server.Close()
	}
	fills, cancel := context.WithTimeout(grace, fillGrace)
	defer cancel()
	s.cache.Drain(fills)
	return err
}
