package front

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"strings"

	"github.com/kreg-dev/kreg/internal/fixture/dockerfile"
)

// build serves the classic builder and podman, which are sent their context as a
// tar, and the clients of BuildKit that are older than buildx.
func (h *imageHandler) build(w http.ResponseWriter, r *http.Request, _ string) error {
	query := r.URL.Query()
	var err error
	switch query.Get("remote") {
	case "":
		var upload *upload
		upload, err = newUpload(r.Body, h.dir)
		if err != nil {
			return err
		}
		defer upload.close()
		err = h.coverUpload(r, upload)
	case "client-session":
		err = h.coverSession(r)
	default:
		err = h.uncoveredBuild(r.Context(), buildName(query), remoteContext)
	}
	if err != nil {
		_, _ = io.Copy(io.Discard, r.Body) // A client that is still sending would not read the answer.
		return err
	}
	for _, tag := range query["t"] {
		h.images.Made(tag)
	}
	return h.pass(w, r)
}

// buildName does not use the address of a remote context, which may hold a token.
func buildName(query url.Values) string { return cmp.Or(query.Get("t"), dockerfileName(query)) }

func dockerfileName(query url.Values) string {
	name := query.Get("dockerfile")
	var several []string // podman's
	if json.Unmarshal([]byte(name), &several) == nil && len(several) == 1 {
		name = several[0]
	}
	return cmp.Or(name, "Dockerfile")
}

func readBuildOptions(r *http.Request) buildOptions {
	query := r.URL.Query()
	options := buildOptions{
		target:   query.Get("target"),
		args:     map[string]string{},
		platform: parsePlatform(query.Get("platform")),
		pull:     isTrue(query.Get("pull")) || query.Get("pullpolicy") == "always",
		logins:   buildLogins(r),
	}
	var args map[string]*string
	_ = json.Unmarshal([]byte(query.Get("buildargs")), &args) // The engine refuses what is malformed.
	for name, value := range args {
		if value != nil {
			options.args[name] = *value
		}
	}
	return options
}

// coverUpload gives the engine the bases of the Dockerfile in a request's body.
func (h *imageHandler) coverUpload(r *http.Request, upload *upload) error {
	ctx, query := r.Context(), r.URL.Query()
	options := readBuildOptions(r)
	text, err := upload.read(dockerfileName(query))
	r.Body = io.NopCloser(upload.whole())
	if errors.Is(err, fs.ErrNotExist) && !h.images.Engine.Podman {
		return nil // The engine says so. podman also looks outside the context.
	}
	if err != nil {
		return h.uncoveredBuild(ctx, buildName(query), unreadable(err))
	}
	parse := dockerfile.ParseEveryStage
	if h.images.Engine.Podman {
		parse = dockerfile.Parse
	}
	file, err := parse(text, options.target, options.dockerfileArgs(h.images.Engine.Platform))
	if err != nil {
		return h.uncoveredBuild(ctx, buildName(query), unreadable(err))
	}
	renamed, err := h.ensureBases(ctx, file.Bases(false), options)
	if err != nil {
		return err
	}
	useHeldBases(r)
	if len(renamed) == 0 {
		return nil
	}
	setQuery(r, "dockerfile", ownDockerfile)
	r.Body = upload.withDockerfile(file.Rewrite(renamed))
	r.ContentLength = -1
	return nil
}

// coverSession gives the engine the bases of a Dockerfile that BuildKit will ask the client for.
func (h *imageHandler) coverSession(r *http.Request) error {
	ctx, query := r.Context(), r.URL.Query()
	if h.buildKit == nil {
		return nil
	}
	options := readBuildOptions(r)
	text, err := h.buildKit.ReadDockerfile(ctx, query.Get("session"), dockerfileName(query))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return h.uncoveredBuild(ctx, buildName(query), unreadable(err))
	}
	file, err := dockerfile.Parse(text, options.target, options.dockerfileArgs(h.images.Engine.Platform))
	if err != nil {
		return h.uncoveredBuild(ctx, buildName(query), unreadable(err))
	}
	renamed, err := h.ensureBases(ctx, file.Bases(true), options)
	if err != nil {
		return err
	}
	useHeldBases(r)
	for name := range renamed {
		if err := h.leaveToEngine(ctx, name, noNamedContexts); err != nil {
			return err
		}
	}
	return nil
}

const noNamedContexts = "this BuildKit fetches a base with a digest by itself; " +
	"use buildx on Docker 23 or later, or DOCKER_BUILDKIT=0"

// ensureBases returns the engine's names for the bases that it does not know by their own.
func (h *imageHandler) ensureBases(
	ctx context.Context, bases []dockerfile.Base, options buildOptions,
) (renamed map[string]string, _ error) {
	renamed = map[string]string{}
	for _, base := range bases {
		result, err := h.images.Ensure(ctx, options.request(base))
		if err != nil {
			return nil, err
		}
		if result.Name != base.Image {
			renamed[base.Image] = result.Name
		}
	}
	return renamed, nil
}

// useHeldBases takes back --pull, which kreg has carried out.
func useHeldBases(r *http.Request) {
	setQuery(r, "pull")
	if policy := r.URL.Query().Get("pullpolicy"); policy != "" && !strings.EqualFold(policy, "never") {
		setQuery(r, "pullpolicy", "missing")
	}
}
