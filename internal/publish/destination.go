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
	prefix = strings.TrimRight(prefix, "/")
	probe, err := home.ParseUntagged(prefix + "/a/b")
	if _, _, ok := probe.Upstream(); err != nil || !ok || !imageref.HasHost(prefix+"/") {
		return ref, fmt.Errorf("%q is not a place in another registry; write the prefix as HOST/PATH, such as ghcr.io/org", prefix)
	}
	under := strings.TrimSuffix(probe.Repository, "a/b")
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
