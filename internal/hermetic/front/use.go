package front

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"regexp"

	"github.com/kreg-dev/kreg/internal/hermetic/engineimage"
)

// held returns the name to give the engine for an image that a client takes it to have.
func (h *imageHandler) held(ctx context.Context, name string) (string, error) {
	result, err := h.images.Ensure(ctx, engineimage.Request{Name: name})
	return result.Name, err
}

// use serves a request that has an image in its path.
func (h *imageHandler) use(w http.ResponseWriter, r *http.Request, name string) error {
	held, err := h.held(r.Context(), name)
	if err != nil {
		return err
	}
	setPathName(r, name, held)
	return h.pass(w, r)
}

func (h *imageHandler) saveSeveral(w http.ResponseWriter, r *http.Request, _ string) error {
	key := "names"
	if isLibpod(r) {
		key = "references"
	}
	var names []string
	for _, name := range r.URL.Query()[key] {
		held, err := h.held(r.Context(), name)
		if err != nil {
			return err
		}
		names = append(names, held)
	}
	setQuery(r, key, names...)
	return h.pass(w, r)
}

func (h *imageHandler) tag(w http.ResponseWriter, r *http.Request, name string) error {
	held, err := h.held(r.Context(), name)
	if err != nil {
		return err
	}
	setPathName(r, name, held)
	return h.commit(w, r, "")
}

// commit serves a request that gives the tag in its parameters to an image of the run's own.
func (h *imageHandler) commit(w http.ResponseWriter, r *http.Request, _ string) error {
	query := r.URL.Query()
	h.images.Made(joinName(query.Get("repo"), query.Get("tag")))
	return h.pass(w, r)
}

// loadedImage matches the names in the answer to a load, of Docker and of podman.
var loadedImage = regexp.MustCompile(`(?:Loaded image: |"Names":\["|",")([\w./:-]+)`)

func (h *imageHandler) load(w http.ResponseWriter, r *http.Request, _ string) error {
	var answer bytes.Buffer
	h.relay.ServeHTTP(w, withAnswerHook(r, func(response *http.Response) error {
		response.Body = readCloser{io.TeeReader(response.Body, &answer), response.Body}
		return nil
	}))
	for _, match := range loadedImage.FindAllStringSubmatch(answer.String(), -1) {
		h.images.Made(match[1])
	}
	return nil
}

func (h *imageHandler) remove(w http.ResponseWriter, r *http.Request, name string) error {
	// podman's client removes several at once.
	isBatch := isLibpod(r) && name == "remove"
	names := []string{name}
	if isBatch {
		names = r.URL.Query()["images"]
	}
	for i, name := range names {
		held, undo, err := h.images.PrepareRemoval(r.Context(), name)
		if err != nil {
			return err
		}
		defer undo()
		names[i] = held
	}
	if isBatch {
		setQuery(r, "images", names...)
	} else {
		setPathName(r, name, names[0])
	}
	return h.pass(w, r)
}

func (h *imageHandler) push(w http.ResponseWriter, r *http.Request, name string) error {
	query := r.URL.Query()
	destination := cmp.Or(query.Get("destination"), joinName(name, query.Get("tag")))
	if err := h.images.Push(r.Context(), destination); err != nil {
		return err
	}
	return h.pass(w, r)
}

// createContainer leaves a missing image to the engine, whose 404 has the client pull it with its login.
func (h *imageHandler) createContainer(w http.ResponseWriter, r *http.Request, _ string) error {
	body, err := readBody(w, r)
	if err != nil {
		return err
	}
	var config object
	if json.Unmarshal(body, &config) != nil {
		return h.pass(w, r)
	}
	key := "Image"
	if config[key] == nil {
		key = "image"
	}
	name := field[string](config, key)
	request := engineimage.Request{Name: name, Platform: parsePlatform(r.URL.Query().Get("platform"))}
	result, err := h.images.Ensure(r.Context(), request)
	if err != nil {
		return err
	}
	if result.Name != name {
		config[key] = encode(result.Name)
		SetBody(r, encode(config))
	}
	return h.pass(w, r)
}

// leaveToEngine is for what the engine is sure to fetch past kreg, which offline is an error.
func (h *imageHandler) leaveToEngine(ctx context.Context, name, reason string) error {
	if h.images.Offline {
		return h.images.Refuse(ctx, name, reason)
	}
	return h.images.Uncovered(ctx, name, reason)
}
