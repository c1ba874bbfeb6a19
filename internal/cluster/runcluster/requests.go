package runcluster

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"

	"github.com/docker/docker/api/types/container"

	"github.com/kreg-dev/kreg/internal/cluster"
	"github.com/kreg-dev/kreg/internal/hermetic/front"
	"github.com/kreg-dev/kreg/internal/host/engine"
)

// maxBody is far more than a container's or an exec's description takes. A larger one is passed on unread.
const maxBody = 8 << 20

// podman's own command line has routes of its own.
var (
	createRoute    = regexp.MustCompile(`^(/libpod)?/containers/create$`)
	containerRoute = regexp.MustCompile(`^(?:/libpod)?/containers/([^/]+)/(start|exec)$`)
)

// Middleware acts on the requests that concern kind's nodes, before next passes them to the engine.
func (s *Set) Middleware(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := s.intercept(r); err != nil {
			front.Fail(w, http.StatusInternalServerError, err)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (s *Set) intercept(r *http.Request) error {
	if r.Method != http.MethodPost {
		return nil
	}
	if route := createRoute.FindStringSubmatch(front.Path(r)); route != nil {
		return s.onCreate(r, route[1] != "")
	}
	route := containerRoute.FindStringSubmatch(front.Path(r))
	if route == nil {
		return nil
	}
	details, err := s.Manager.Engine.ContainerInspect(r.Context(), route[1])
	if engine.IsNotFound(err) {
		return nil // The engine says so in its own words.
	}
	if err != nil {
		return fmt.Errorf("asking the engine whether %s is a kind node: %w", route[1], err)
	}
	node, isNode := cluster.NodeOf(details)
	switch {
	case isNode && route[2] == "start" && details.State.Status == container.StateCreated:
		return s.beforeStart(r.Context(), node)
	case isNode && route[2] == "exec" && node.Running:
		return s.onExec(r, node)
	}
	return nil
}

func (s *Set) onCreate(r *http.Request, libpod bool) error {
	body, err := peekBody(r)
	if err != nil {
		return err
	}
	edit := s.editDockerContainer
	if libpod {
		edit = s.editPodmanContainer
	}
	edited, err := edit(body)
	if err != nil || edited == nil {
		return err
	}
	front.SetBody(r, edited)
	return nil
}

func (s *Set) onExec(r *http.Request, node cluster.Node) error {
	c := s.member(node.Cluster)
	if !c.made {
		return s.beforeUse(r.Context(), c, node)
	}
	body, err := peekBody(r)
	if err != nil {
		return err
	}
	var exec container.ExecOptions
	_ = json.Unmarshal(body, &exec) // The engine refuses what does not parse.
	return s.beforeKindStep(r.Context(), c, node, exec.Cmd)
}

// peekBody returns the start of a request's body, which can then be read again.
func peekBody(r *http.Request) ([]byte, error) {
	body, err := io.ReadAll(io.LimitReader(r.Body, maxBody))
	if err != nil {
		return nil, err
	}
	r.Body = io.NopCloser(io.MultiReader(bytes.NewReader(body), r.Body))
	return body, nil
}
