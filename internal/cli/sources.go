package cli

import (
	"github.com/kreg-dev/kreg/internal/operator/source"
)

// sourceHelp explains the SOURCE argument.
const sourceHelp = "SOURCE is a directory, a tar (- for standard input), a saved image, or an image in kreg or any other registry."

// sources returns the opener of SOURCE arguments.
func (inv *invocation) sources() source.Opener {
	return source.Opener{Stdin: inv.streams.In, Kreg: inv.client, Start: inv.registry, Upstreams: inv.directUpstreams, Lock: inv.lockFile}
}
