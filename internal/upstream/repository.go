package upstream

import (
	_ "crypto/sha256" // go-digest knows only the algorithms that are linked.
	_ "crypto/sha512"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"regexp"

	"github.com/kreg-dev/kreg/internal/image"
)

// The grammar of the OCI distribution specification.
var (
	repositoryPattern = regexp.MustCompile(`^[a-z0-9]+((\.|_|__|-+|/)[a-z0-9]+)*$`)
	tagPattern        = regexp.MustCompile(`^\w[\w.-]*$`)
)

// Repository reads one repository of one registry. It is cheap to make.
type Repository struct {
	endpoint *endpoint
	path     string // with the endpoint's prefix
	err      error
}

func newRepository(e *endpoint, repository string) *Repository {
	if !repositoryPattern.MatchString(repository) {
		return &Repository{err: fmt.Errorf("%q is not a repository name", repository)}
	}
	return &Repository{endpoint: e, path: path.Join(e.base.Path, repository)}
}

// String is the repository's name at the server that is really asked.
func (r *Repository) String() string {
	if r.err != nil {
		return "an invalid repository"
	}
	return r.endpoint.base.Host + "/" + r.path
}

// request addresses /v2/<repository>/<kind>/<ref>, where ref is a tag or a digest.
func (r *Repository) request(method, kind, ref string) (request, error) {
	if r.err != nil {
		return request{}, r.err
	}
	if !tagPattern.MatchString(ref) && !image.IsDigest(ref) {
		return request{}, fmt.Errorf("%q is neither a tag nor a digest", ref)
	}
	base := r.endpoint.base
	return request{
		method:     method,
		url:        &url.URL{Scheme: base.Scheme, Host: base.Host, Path: path.Join("/v2", r.path, kind, ref)},
		repository: r.path,
		header:     http.Header{"Accept": {"*/*"}, "Accept-Encoding": {"identity"}},
	}, nil
}
