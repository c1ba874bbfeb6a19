package server

import (
	"github.com/kreg-dev/kreg/internal/server/gateway"
	"github.com/kreg-dev/kreg/internal/server/gateway/gitremote"
	"github.com/kreg-dev/kreg/internal/server/gateway/gomodule"
	"github.com/kreg-dev/kreg/internal/server/gateway/helmindex"
)

// protocols returns what the gateway asks, in order, before it takes a request for a file.
func protocols() []gateway.Protocol {
	return []gateway.Protocol{&gitremote.Protocol{}, helmindex.Protocol{}, gomodule.Protocol{}}
}
