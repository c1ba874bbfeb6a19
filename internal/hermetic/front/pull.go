package front

import (
	"cmp"
	"encoding/json"
	"net/http"
	"path"
	"strings"

	"github.com/distribution/reference"

	"github.com/kreg-dev/kreg/internal/hermetic/engineimage"
	"github.com/kreg-dev/kreg/internal/image/imageref"
)

func (h *imageHandler) pull(w http.ResponseWriter, r *http.Request, _ string) error {
	query := r.URL.Query()
	if query.Get("fromImage") == "" {
		return h.commit(w, r, "") // It is `docker import`.
	}
	name := joinName(query.Get("fromImage"), query.Get("tag"))
	if name == imageref.WithoutTag(name) {
		return h.pullAllTags(w, r, name)
	}
	result, err := h.images.Ensure(r.Context(), engineimage.Request{
		Name:     name,
		Policy:   engineimage.Always,
		Platform: parsePlatform(query.Get("platform")),
		Logins:   pullLogin(r, name),
	})
	if err != nil {
		return err
	}
	if result.Digest == "" {
		return h.pass(w, r)
	}
	return writePulled(w, name, result)
}

func (h *imageHandler) pullAllTags(w http.ResponseWriter, r *http.Request, repository string) error {
	if h.images.IsOutside(repository) {
		if err := h.leaveToEngine(r.Context(), repository, "it is a pull of all tags"); err != nil {
			return err
		}
	}
	return h.pass(w, r)
}

// writePulled writes the lines of a pull that scripts read.
func writePulled(w http.ResponseWriter, name string, result engineimage.Result) error {
	named, err := reference.ParseDockerRef(name)
	if err != nil {
		return err
	}
	familiar := reference.FamiliarString(named)
	status := "Image is up to date for "
	if result.Changed {
		status = "Downloaded newer image for "
	}
	type message struct {
		Status string `json:"status"`
		ID     string `json:"id,omitempty"`
	}
	w.Header().Set("Content-Type", "application/json")
	for _, m := range []message{
		{Status: "Pulling from " + reference.Path(named), ID: named.String()[len(named.Name())+1:]},
		{Status: "Digest: " + result.Digest},
		{Status: "Status: " + status + familiar},
	} {
		_ = json.NewEncoder(w).Encode(m) // The client has left.
	}
	return nil
}

// pullForPodman has podman answer from its store, once that has the image.
func (h *imageHandler) pullForPodman(w http.ResponseWriter, r *http.Request, _ string) error {
	query := r.URL.Query()
	name := strings.TrimPrefix(query.Get("reference"), "docker://")
	if isTrue(query.Get("allTags")) || isTrue(query.Get("alltags")) {
		return h.pullAllTags(w, r, name)
	}
	// Its client writes the parameters in lower case, and its documentation does not.
	get := func(key string) string { return cmp.Or(query.Get(strings.ToLower(key)), query.Get(key)) }
	result, err := h.images.Ensure(r.Context(), engineimage.Request{
		Name:     name,
		Policy:   podmanPolicy(cmp.Or(query.Get("policy"), "always")),
		Platform: parsePlatform(path.Join(cmp.Or(get("OS"), "linux"), get("Arch"), get("Variant"))),
		Logins:   pullLogin(r, name),
	})
	if err != nil {
		return err
	}
	if result.Digest != "" {
		setQuery(r, "reference", result.Name)
		setQuery(r, "policy", "never")
	}
	return h.pass(w, r)
}

func podmanPolicy(name string) engineimage.Policy {
	switch strings.ToLower(name) {
	case "never":
		return engineimage.Never
	case "always":
		return engineimage.Always
	}
	return engineimage.Missing
}
