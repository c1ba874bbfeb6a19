package front

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"strconv"
)

// withEdit has the body of a successful answer pass through edit.
func withEdit(r *http.Request, edit func(body []byte) []byte) *http.Request {
	return withAnswerHook(r, func(response *http.Response) error {
		if response.StatusCode != http.StatusOK {
			return nil
		}
		body, err := io.ReadAll(response.Body)
		if err != nil {
			return err
		}
		body = edit(body)
		response.Body = readCloser{bytes.NewReader(body), response.Body}
		response.Header.Set("Content-Length", strconv.Itoa(len(body)))
		return nil
	})
}

func (h *imageHandler) inspect(w http.ResponseWriter, r *http.Request, name string) error {
	return h.use(w, withEdit(r, func(body []byte) []byte {
		var details object
		if json.Unmarshal(body, &details) != nil || !h.showAsPulled(details) {
			return body
		}
		return encode(details)
	}), name)
}

func (h *imageHandler) list(w http.ResponseWriter, r *http.Request, _ string) error {
	if !h.images.HasAliases() {
		return h.pass(w, r)
	}
	return h.pass(w, withEdit(r, func(body []byte) []byte {
		var images []object
		if json.Unmarshal(body, &images) != nil {
			return body
		}
		for _, summary := range images {
			h.showAsPulled(summary)
		}
		return encode(images)
	}))
}

// showAsPulled gives an image that kreg has loaded the names that a pull would have.
func (h *imageHandler) showAsPulled(details object) (changed bool) {
	tags := field[[]string](details, "RepoTags")
	tags, digests, digest := h.images.AsPulled(tags, field[[]string](details, "RepoDigests"))
	if digest == "" {
		return false
	}
	details["RepoTags"] = encode(tags)
	details["RepoDigests"] = encode(digests)
	if details["Digest"] != nil { // podman's
		details["Digest"] = encode(digest)
	}
	return true
}

// describeContainers shows a container that was made from a digest with that name.
func (h *imageHandler) describeContainers(w http.ResponseWriter, r *http.Request, _ string) error {
	written := h.images.Written()
	if len(written) == 0 {
		return h.pass(w, r)
	}
	return h.pass(w, withEdit(r, func(body []byte) []byte {
		for loaded, name := range written {
			body = bytes.ReplaceAll(body, encode(loaded), encode(name))
		}
		return body
	}))
}
