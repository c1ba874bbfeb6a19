package front

import (
	"errors"
	"net/http"
	"regexp"
	"strings"

	"github.com/kreg-dev/kreg/internal/hermetic/engineimage"
	"github.com/kreg-dev/kreg/internal/hermetic/front/buildkit"
	"github.com/kreg-dev/kreg/internal/image"
)

// imageHandler serves the requests that name an image, in Docker's API and in podman's own.
type imageHandler struct {
	images *engineimage.Supplier
	relay  *relay
	// dir holds what waits of a build's context.
	dir string
	// buildKit is nil on podman, which has none.
	buildKit *buildkit.Proxy
	routes   []route
}

// route matches "METHOD PATH", with neither a version nor /libpod. A handler that
// returns an error has not answered.
type route struct {
	pattern *regexp.Regexp
	// serve is given the name in the path, if there is one.
	serve func(w http.ResponseWriter, r *http.Request, name string) error
}

func newImageHandler(images *engineimage.Supplier, engine *relay, dir string) *imageHandler {
	h := &imageHandler{images: images, relay: engine, dir: dir}
	if !images.Engine.Podman {
		h.buildKit = buildkit.NewProxy(images.Engine, h)
	}
	add := func(pattern string, serve func(http.ResponseWriter, *http.Request, string) error) {
		h.routes = append(h.routes, route{regexp.MustCompile("^" + pattern + "$"), serve})
	}
	add(`POST /images/create`, h.pull)
	add(`POST /images/pull`, h.pullForPodman)
	add(`POST /images/load`, h.load)
	add(`GET /images/json`, h.list)
	add(`GET /images/(?:get|export)`, h.saveSeveral)
	add(`GET /images/(.+)/json`, h.inspect)
	add(`GET /images/(.+)/(?:get|history|exists)`, h.use)
	add(`POST /images/(.+)/tag`, h.tag)
	add(`POST /images/(.+)/push`, h.push)
	add(`DELETE /images/(.+)`, h.remove)
	add(`POST /commit`, h.commit)
	add(`POST /auth`, h.login)
	add(`POST /containers/create`, h.createContainer)
	add(`GET /containers/(?:[^/]+/)?json`, h.describeContainers)
	add(`POST /containers/buildx_buildkit_([^/]+)/exec`, h.useContainerBuilder)
	add(`POST /build`, h.build)
	add(`POST /grpc`, h.grpc)
	return h
}

func (h *imageHandler) close() {
	if h.buildKit != nil {
		h.buildKit.Close()
	}
}

func (h *imageHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	line := r.Method + " " + strings.TrimPrefix(Path(r), "/libpod")
	for _, route := range h.routes {
		match := route.pattern.FindStringSubmatch(line)
		if match == nil {
			continue
		}
		if err := route.serve(w, r, strings.Join(match[1:], "")); err != nil {
			Fail(w, statusOf(err), err)
		}
		return
	}
	h.relay.ServeHTTP(w, r)
}

// pass has the engine answer.
func (h *imageHandler) pass(w http.ResponseWriter, r *http.Request) error {
	h.relay.ServeHTTP(w, r)
	return nil
}

func statusOf(err error) int {
	if errors.Is(err, image.ErrNotFound) || errors.Is(err, image.ErrNoPlatform) {
		return http.StatusNotFound
	}
	return http.StatusInternalServerError
}

func isLibpod(r *http.Request) bool { return strings.HasPrefix(Path(r), "/libpod/") }
