package publish

import (
	"errors"
	"fmt"
	"strings"

	"github.com/kreg-dev/kreg/internal/imageref"
)

// Destination returns where the image called name is published. With no prefix
// that is the name itself. With one, the prefix takes the place of the name's
// host, unless the name is under the prefix already.
func Destination(home imageref.Home, name, prefix string) (imageref.Ref, error) {
	ref, err := home.Parse(name)
	if err != nil {
		return ref, err
	}
	_, path, isUpstream := ref.Upstream()
	if prefix == "" {
		if !isUpstream || !imageref.HasHost(name) {
			return ref, errors.New("its name has no registry to publish to; give one with --to PREFIX, or with publishTo in kreg.yaml")
		}
		return ref, nil
	}
	under, err := repositoryPrefix(home, prefix)
	if err != nil {
		return ref, err
	}
	switch {
	case !isUpstream:
		path = ref.Repository
	case strings.HasPrefix(ref.Repository, under):
		return ref, nil
	case strings.HasPrefix(ref.Repository, imageref.DockerHub+"/"):
		path = strings.TrimPrefix(path, "library/")
	}
	ref.Repository = imageref.Canonical(under + path)
	return ref, nil
}

// CheckPrefix returns the error that Destination would for this prefix.
func CheckPrefix(home imageref.Home, prefix string) error {
	_, err := repositoryPrefix(home, prefix)
	return err
}

// repositoryPrefix returns how the repositories under prefix begin in kreg.
func repositoryPrefix(home imageref.Home, prefix string) (string, error) {
	dir := strings.TrimRight(prefix, "/") + "/"
	probe, err := home.ParseUntagged(dir + "a/b")
	if _, _, ok := probe.Upstream(); err != nil || !ok || !imageref.HasHost(dir) {
		return "", fmt.Errorf("%q is not a place in another registry; write it in lower case as HOST/PATH, such as ghcr.io/org", prefix)
	}
	return strings.TrimSuffix(probe.Repository, "a/b"), nil
}
