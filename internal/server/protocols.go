package server

import "github.com/kreg-dev/kreg/internal/server/gateway"

// protocols returns what the gateway asks, in order, before it takes a request for a file.
func protocols() []gateway.Protocol { return nil }
