package olmrelease

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"path"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/host/program"
	"github.com/kreg-dev/kreg/internal/kube/kubeyaml"
)

// assets are the files of one release on GitHub.
type assets struct {
	gateway    program.Gateway
	repository string
	// version starts empty for the latest, and is then learned from the first
	// download, so that all files are of one release.
	version string
}

func (a *assets) releases() string {
	return "https://github.com/" + a.repository + "/releases"
}

func (a *assets) address(name string) string {
	if a.version == "" {
		return a.releases() + "/latest/download/" + name
	}
	return a.releases() + "/download/" + a.version + "/" + name
}

func (a *assets) objects(ctx context.Context, names ...string) ([]*unstructured.Unstructured, error) {
	var all []kubeyaml.Object
	for _, name := range names {
		data, err := a.read(ctx, name)
		if err != nil {
			return nil, err
		}
		objects, err := kubeyaml.Parse(data, a.address(name))
		if err != nil {
			return nil, err
		}
		if len(objects) == 0 {
			return nil, fmt.Errorf("%s holds no Kubernetes objects", a.address(name))
		}
		all = append(all, objects...)
	}
	return kubeyaml.Unstructured(all), nil
}

func (a *assets) read(ctx context.Context, name string) ([]byte, error) {
	address := a.address(name)
	response, err := a.gateway.Get(ctx, address)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK:
		a.version = cmp.Or(a.version, redirectedVersion(response))
		return kubeyaml.ReadAll(response.Body, address)
	case http.StatusNotFound:
		return nil, fmt.Errorf("%s: there is no such file; %s lists the versions", address, a.releases())
	default:
		return nil, fmt.Errorf("%s: %s", address, cmp.Or(api.Reason(response.Header), response.Status))
	}
}

// redirectedVersion returns the tag that releases/latest led to, or "".
func redirectedVersion(response *http.Response) string {
	for hop := response; hop != nil; hop = hop.Request.Response {
		dir, version := path.Split(path.Dir(hop.Request.URL.Path))
		if strings.HasSuffix(dir, "/releases/download/") {
			return version
		}
	}
	return ""
}
