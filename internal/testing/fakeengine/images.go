package fakeengine

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/distribution/reference"
	"github.com/docker/docker/api/types/image"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// Image is one of the engine's. It has names and no content.
type Image struct {
	ID   string
	Tags []string
	// Digests are the NAME@DIGEST forms of an image that was pulled.
	Digests []string
	Size    int64
}

// AddImage puts an image into the engine, and returns its ID.
func (e *Engine) AddImage(added Image) string {
	e.mu.Lock()
	defer e.mu.Unlock()
	stored := &Image{ID: "sha256:" + e.newID(), Digests: added.Digests, Size: added.Size}
	e.images = append(e.images, stored)
	for _, tag := range added.Tags {
		e.tag(stored, tag)
	}
	return stored.ID
}

// RemoveImage deletes an image with all its names, as `docker rmi --force` does.
func (e *Engine) RemoveImage(name string) {
	e.locked(func() { e.dropImage(e.findImage(name)) })
}

// ImageID returns what a name means to the engine, or "".
func (e *Engine) ImageID(name string) string {
	e.mu.Lock()
	defer e.mu.Unlock()
	if found := e.findImage(name); found != nil {
		return found.ID
	}
	return ""
}

// Tags returns the tags of all images, in full and sorted.
func (e *Engine) Tags() []string {
	var tags []string
	e.locked(func() {
		for _, stored := range e.images {
			tags = append(tags, stored.Tags...)
		}
	})
	slices.Sort(tags)
	return tags
}

// fullName spells out the registry and tag, and drops a tag beside a digest.
func fullName(name string) string {
	named, err := reference.ParseDockerRef(name)
	if err != nil {
		return name
	}
	return named.String()
}

// shown returns names as the engine prints them: only podman spells out Docker Hub.
func (e *Engine) shown(names []string) []string {
	var shown []string
	for _, name := range names {
		if e.flavor != Podman {
			name = strings.TrimPrefix(name, "docker.io/library/")
			name = strings.TrimPrefix(name, "docker.io/")
		}
		shown = append(shown, name)
	}
	return shown
}

func (e *Engine) findImage(name string) *Image {
	for _, stored := range e.images {
		names := slices.Concat(stored.Tags, stored.Digests)
		named := slices.ContainsFunc(names, func(have string) bool { return fullName(have) == fullName(name) })
		if named || stored.ID == name {
			return stored
		}
	}
	return nil
}

func (e *Engine) tag(target *Image, name string) {
	e.untag(name)
	target.Tags = append(target.Tags, fullName(name))
}

func (e *Engine) untag(name string) {
	for _, stored := range e.images {
		stored.Tags = slices.DeleteFunc(stored.Tags, func(tag string) bool { return tag == fullName(name) })
	}
}

func (e *Engine) dropImage(dropped *Image) {
	e.images = slices.DeleteFunc(e.images, func(stored *Image) bool { return stored == dropped })
}

// repoDigests adds the digest that all but the classic store give to an image
// that no registry has seen.
func (e *Engine) repoDigests(stored *Image) []string {
	if len(stored.Digests) > 0 || e.flavor == Docker {
		return e.shown(stored.Digests)
	}
	var digests []string
	for _, tag := range stored.Tags {
		repository := tag[:strings.LastIndex(tag, ":")]
		digests = append(digests, fmt.Sprintf("%s@sha256:%x", repository, sha256.Sum256([]byte(stored.ID))))
	}
	return e.shown(digests)
}

func (e *Engine) routeImages() {
	e.route("GET /images/json", e.listImages)
	e.route("POST /images/load", e.loadImage)
	e.routeImage("GET", "/json", e.inspectImage)
	e.routeImage("POST", "/tag", func(stored *Image, _ string, r *http.Request) reply {
		e.tag(stored, r.FormValue("repo")+":"+r.FormValue("tag"))
		return reply{status: http.StatusCreated}
	})
	e.routeImage("DELETE", "", e.removeImage)
}

// routeImage serves /images/NAME and suffix, where NAME may have slashes.
func (e *Engine) routeImage(method, suffix string, handle func(*Image, string, *http.Request) reply) {
	e.route(method+" /images/{rest...}", func(r *http.Request) reply {
		name, ok := strings.CutSuffix(r.PathValue("rest"), suffix)
		if !ok {
			return failure(http.StatusNotImplemented, "the fake engine does not serve %s %s", method, r.URL.Path)
		}
		stored := e.findImage(name)
		if stored == nil {
			return failure(http.StatusNotFound, "No such image: %s", name)
		}
		return handle(stored, name, r)
	})
}

func (e *Engine) listImages(*http.Request) reply {
	list := []image.Summary{}
	for _, stored := range e.images {
		list = append(list, image.Summary{
			ID: stored.ID, RepoTags: e.shown(stored.Tags), RepoDigests: e.repoDigests(stored), Size: stored.Size,
		})
	}
	return success(list)
}

func (e *Engine) inspectImage(stored *Image, _ string, _ *http.Request) reply {
	return success(image.InspectResponse{
		ID:           stored.ID,
		RepoTags:     e.shown(stored.Tags),
		RepoDigests:  e.repoDigests(stored),
		Size:         stored.Size,
		Os:           "linux",
		Architecture: architecture,
	})
}

// removeImage takes one name away. Only the last is held by a container.
func (e *Engine) removeImage(stored *Image, name string, _ *http.Request) reply {
	if len(stored.Tags) > 1 && name != stored.ID {
		e.untag(name)
		return success([]image.DeleteResponse{{Untagged: name}})
	}
	for _, c := range e.containers {
		if c.ImageID == stored.ID {
			return failure(http.StatusConflict, "conflict: container %.12s is using the image %s", c.ID, name)
		}
	}
	e.dropImage(stored)
	return success([]image.DeleteResponse{{Untagged: name}, {Deleted: stored.ID}})
}

// loadImage reads the archives of `docker save` that have a manifest.json.
func (e *Engine) loadImage(r *http.Request) reply {
	files, err := unpack(r.Body)
	if err != nil {
		return failure(http.StatusBadRequest, "%v", err)
	}
	var manifest tarball.Manifest
	if err := json.Unmarshal([]byte(files["manifest.json"]), &manifest); err != nil {
		return failure(http.StatusBadRequest, "manifest.json: %v", err)
	}
	for _, entry := range manifest {
		id := fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(files[entry.Config])))
		stored := e.findImage(id)
		if stored == nil {
			stored = &Image{ID: id}
			e.images = append(e.images, stored)
		}
		for _, tag := range entry.RepoTags {
			e.tag(stored, tag)
		}
	}
	return success(map[string]string{"stream": "Loaded image\n"})
}
