package front

import (
	"context"
	"fmt"
	"maps"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/kreg-dev/kreg/internal/fixture/dockerfile"
	"github.com/kreg-dev/kreg/internal/hermetic/engineimage"
	"github.com/kreg-dev/kreg/internal/upstream"
)

// buildOptions are what decides a build's images, whichever builder runs it.
type buildOptions struct {
	target string
	args   map[string]string
	// platform is nil unless the client has chosen one.
	platform *v1.Platform
	pull     bool
	logins   map[string]upstream.Credential
}

// dockerfileArgs adds the platform arguments to the client's own.
func (o buildOptions) dockerfileArgs(native v1.Platform) map[string]string {
	target := native
	if o.platform != nil {
		target = *o.platform
	}
	args := dockerfile.PlatformArgs(native.String(), target.String())
	maps.Copy(args, o.args)
	return args
}

// request returns what a build asks for one of its bases.
func (o buildOptions) request(base dockerfile.Base) engineimage.Request {
	request := engineimage.Request{Name: base.Image, Policy: engineimage.Missing, Platform: o.platform, Logins: o.logins}
	if base.Platform != "" {
		request.Platform = parsePlatform(base.Platform)
	}
	if o.pull {
		request.Policy = engineimage.Always
	}
	return request
}

// uncoveredBuild says that a build may fetch its bases past kreg. Offline it goes
// on all the same, since it may need none.
func (h *imageHandler) uncoveredBuild(ctx context.Context, name, reason string) error {
	return h.images.Uncovered(ctx, "the build of "+name, reason)
}

func unreadable(err error) string { return fmt.Sprintf("kreg cannot read its Dockerfile (%v)", err) }

const remoteContext = "the builder fetches its context and Dockerfile by itself"
