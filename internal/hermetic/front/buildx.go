package front

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"net/http"
	"strings"

	"github.com/distribution/reference"
	"github.com/docker/docker/api/types/versions"

	"github.com/kreg-dev/kreg/internal/fixture/dockerfile"
	"github.com/kreg-dev/kreg/internal/hermetic/front/buildkit"
)

const (
	contextPrefix = "context:"
	imageScheme   = "docker-image://"
	// firstWithNamedContexts is the API version of Docker 23.
	firstWithNamedContexts = "1.42"
)

// grpc serves buildx, which speaks BuildKit's own API.
func (h *imageHandler) grpc(w http.ResponseWriter, r *http.Request, _ string) error {
	if h.buildKit == nil || r.Header.Get("Upgrade") != "h2c" {
		return h.pass(w, r)
	}
	return h.buildKit.Upgrade(w)
}

// Exporting implements [buildkit.Hooks].
func (h *imageHandler) Exporting(ctx context.Context, name string, push bool) error {
	if push {
		return h.images.Push(ctx, name)
	}
	return nil
}

// Exported implements [buildkit.Hooks].
func (h *imageHandler) Exported(name string) { h.images.Made(name) }

// Solving implements [buildkit.Hooks]. It gives the engine the build's images, and has BuildKit use them.
func (h *imageHandler) Solving(ctx context.Context, build buildkit.Build) error {
	attrs := build.Attrs
	name := cmp.Or(attrs["filename"], "Dockerfile")
	text, err := build.Dockerfile()
	switch {
	case errors.Is(err, buildkit.ErrRemote):
		return h.uncoveredBuild(ctx, "a remote "+name, remoteContext)
	case errors.Is(err, fs.ErrNotExist):
		return nil // BuildKit says so.
	case err != nil:
		return h.uncoveredBuild(ctx, name, unreadable(err))
	}
	options := buildOptions{target: attrs["target"], args: map[string]string{}}
	options.pull = attrs["image-resolve-mode"] == "pull"
	for key, value := range attrs {
		if arg, ok := strings.CutPrefix(key, "build-arg:"); ok {
			options.args[arg] = value
		}
	}
	// Those that the front adds are not to be taken for the client's.
	added := map[string]string{}
	for platform := range strings.SplitSeq(attrs["platform"], ",") {
		options.platform = cmp.Or(parsePlatform(platform), &h.images.Engine.Platform)
		file, err := dockerfile.Parse(text, options.target, options.dockerfileArgs(h.images.Engine.Platform))
		if err != nil {
			return h.uncoveredBuild(ctx, name, unreadable(err))
		}
		bases := file.Bases(attrs["source"] == "")
		if frontend := attrs["source"]; frontend != "" { // BUILDKIT_SYNTAX
			bases = append(bases, dockerfile.Base{Image: frontend, Platform: h.images.Engine.Platform.String()})
		}
		for _, base := range bases {
			if err := h.addContext(ctx, added, attrs, base, options); err != nil {
				return err
			}
		}
	}
	maps.Copy(attrs, added)
	attrs["image-resolve-mode"] = "local"
	return nil
}

// addContext ensures a base. If the engine has it under another name, it adds a named
// context that says so, as `--build-context` would.
func (h *imageHandler) addContext(
	ctx context.Context, added, attrs map[string]string, base dockerfile.Base, options buildOptions,
) error {
	named, err := reference.ParseNormalizedNamed(base.Image)
	if err != nil {
		return nil // BuildKit says what is wrong with it.
	}
	request := options.request(base)
	platform := cmp.Or(request.Platform, options.platform)
	general := contextPrefix + strings.TrimSuffix(reference.FamiliarString(named), ":latest")
	specific := general + "::" + strings.TrimSuffix(platform.String(), "/v8")
	if chosen := cmp.Or(attrs[specific], attrs[general]); chosen != "" {
		name, isImage := strings.CutPrefix(chosen, imageScheme)
		if !isImage || name == "scratch" {
			return nil
		}
		request.Name = name
	}

	hasContexts := !versions.LessThan(h.images.Engine.APIVersion, firstWithNamedContexts)
	// A tag names one platform's image.
	request.KeepTag = hasContexts && platform.Architecture != h.images.Engine.Platform.Architecture
	result, err := h.images.Ensure(ctx, request)
	switch {
	case err != nil || result.Name == request.Name:
		return err
	case !hasContexts:
		return h.leaveToEngine(ctx, request.Name, noNamedContexts)
	}
	added[specific] = imageScheme + result.Name
	return nil
}
