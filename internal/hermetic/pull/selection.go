package pull

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/sirupsen/logrus"

	"github.com/kreg-dev/kreg/internal/hermetic/podimages"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/kube/kubeyaml"
	"github.com/kreg-dev/kreg/internal/project/lockfile"
)

// Selection says which images to pull. The zero value means those of kreg.lock.
type Selection struct {
	Images []imageref.Ref
	// Manifests are files or directories of Kubernetes objects, or "-" for Stdin.
	Manifests []string
	Stdin     io.Reader
}

// Requests lists the selected images.
func (s Selection) Requests(home imageref.Home, lockPath string, log logrus.FieldLogger) ([]Request, error) {
	if len(s.Images) == 0 && len(s.Manifests) == 0 {
		return lockedRequests(lockPath, log)
	}
	requests := requestsFor(s.Images)
	objects, err := s.objects()
	if err != nil {
		return nil, err
	}
	found := podimages.Find(objects)
	if len(objects) > 0 && len(found) == 0 {
		log.Warn("the manifests name no image")
	}
	for _, use := range found {
		ref, err := home.Parse(use.Name)
		if err != nil {
			return nil, fmt.Errorf("%s: %w; if this is a template, render it first", use.Position, err)
		}
		requests = append(requests, Request{Ref: ref, FoundAt: use.Position, Guessed: use.Guessed})
	}
	return requests, nil
}

func lockedRequests(lockPath string, log logrus.FieldLogger) ([]Request, error) {
	if _, err := os.Stat(lockPath); err != nil {
		return nil, errors.New("there is no kreg.lock to pull: " +
			"name images or --manifests, or run your tests and then `kreg lock`")
	}
	lock, err := lockfile.Read(lockPath)
	if err != nil {
		return nil, err
	}
	if len(lock.Refs()) == 0 {
		log.Warnf("%s pins nothing; run your tests and then `kreg lock`", lockPath)
	}
	return requestsFor(lock.Refs()), nil
}

func requestsFor(refs []imageref.Ref) []Request {
	var requests []Request
	for _, ref := range refs {
		requests = append(requests, Request{Ref: ref})
	}
	return requests
}

func (s Selection) objects() ([]kubeyaml.Object, error) {
	var all []kubeyaml.Object
	for _, path := range s.Manifests {
		var objects []kubeyaml.Object
		var err error
		if path == "-" {
			path = "standard input"
			objects, err = kubeyaml.Read(s.Stdin, path)
		} else {
			objects, err = kubeyaml.ReadPath(path)
		}
		if err != nil {
			return nil, err
		}
		// The usual cause is a failed command before the pipe.
		if len(objects) == 0 {
			return nil, fmt.Errorf("--manifests: %s holds no Kubernetes object", path)
		}
		all = append(all, objects...)
	}
	return all, nil
}
