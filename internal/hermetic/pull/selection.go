package pull

import (
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"strings"

	"github.com/sirupsen/logrus"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/hermetic/podimages"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/kube/kubeyaml"
	"github.com/kreg-dev/kreg/internal/project/lockfile"
	"github.com/kreg-dev/kreg/internal/upstream/fetch"
)

// Selection says what to pull. The zero value means all of kreg.lock.
type Selection struct {
	Images []imageref.Ref
	// Addresses are those of files, and of pinned repositories.
	Addresses []string
	// Manifests are files or directories of Kubernetes objects, or "-" for Stdin.
	Manifests []string
	Stdin     io.Reader
}

// Wanted is what a selection comes to.
type Wanted struct {
	Images []Request
	// Items are pins, and Addresses the files that have none.
	Items     []api.Item
	Addresses []string
}

// Add selects an image or an address, as the user wrote it.
func (s *Selection) Add(home imageref.Home, name string) error {
	if !lockfile.IsAddress(name) {
		ref, err := home.Parse(name)
		s.Images = append(s.Images, ref)
		return err
	}
	parsed, err := url.Parse(name)
	if err != nil || parsed.Host == "" || (parsed.Scheme != "https" && parsed.Scheme != "http") {
		return errors.New("an address must start with https:// or http:// and a host; an image's name has no scheme")
	}
	address, hadSecret := fetch.Name(parsed)
	if hadSecret {
		return fmt.Errorf("%s comes with a login or a token; fetch it under `kreg run`, "+
			"or give its host a login under upstreams: in kreg.yaml", address)
	}
	if parsed.Fragment != "" {
		address += "#" + parsed.Fragment
	}
	s.Addresses = append(s.Addresses, address)
	return nil
}

// Resolve lists what is selected.
func (s Selection) Resolve(home imageref.Home, lockPath string, log logrus.FieldLogger) (Wanted, error) {
	lock, err := lockfile.Read(lockPath)
	if err != nil {
		return Wanted{}, err
	}
	if len(s.Images)+len(s.Addresses)+len(s.Manifests) == 0 {
		return allOf(lock, lockPath, log)
	}
	var wanted Wanted
	wanted.Items, wanted.Addresses = lockfile.SelectItems(lock.SortedItems(), s.Addresses)
	for _, address := range wanted.Addresses {
		if strings.Contains(address, "#") {
			return Wanted{}, fmt.Errorf("kreg.lock pins no ref %s; fetch it under `kreg run`, and run `kreg lock`", address)
		}
	}
	wanted.Images, err = s.requests(home, log)
	return wanted, err
}

func (s Selection) requests(home imageref.Home, log logrus.FieldLogger) ([]Request, error) {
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
		switch use.Certainty {
		case podimages.Placeholder:
			log.Infof("Skipping %s: it is a placeholder (in %s)", use.Name, use.Position)
			continue
		case podimages.Doubtful:
			log.Warnf("%s: %s looks like an image, but %s; if the tests need it, pull it by its full name",
				use.Position, use.Name, use.Doubt)
			continue
		}
		ref, err := home.Parse(use.Name)
		if err != nil {
			return nil, fmt.Errorf("%s: %w; if this is a template, render it first", use.Position, err)
		}
		guessed := use.Certainty == podimages.Guessed
		requests = append(requests, Request{Ref: ref, FoundAt: use.Position, Guessed: guessed})
	}
	return requests, nil
}

func allOf(lock *lockfile.File, path string, log logrus.FieldLogger) (Wanted, error) {
	if _, err := os.Stat(path); err != nil {
		return Wanted{}, errors.New("there is no kreg.lock to pull: " +
			"name images or --manifests, or run your tests and then `kreg lock`")
	}
	if lock.Len() == 0 {
		log.Warnf("%s pins nothing; run your tests and then `kreg lock`", path)
	}
	return Wanted{Images: requestsFor(lock.Refs()), Items: lock.SortedItems()}, nil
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
