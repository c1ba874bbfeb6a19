package oci

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/distribution/distribution/v3/registry/api/errcode"
	"github.com/opencontainers/go-digest"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/artifact"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/server/cache"
	"github.com/kreg-dev/kreg/internal/server/projects"
	"github.com/kreg-dev/kreg/internal/server/record"
	"github.com/kreg-dev/kreg/internal/server/store"
)

// request is one project's http.Request for one repository.
type request struct {
	*http.Request
	route
	project projects.Project
	repo    string
	// ns is the registry that containerd would have asked.
	ns string
	// proxied says that the request came through the gateway, which keeps pushes to itself.
	proxied bool
}

// newRequest reads a request whose path below /v2/ is path.
func (h *Handler) newRequest(r *http.Request, path string) (request, error) {
	found, ok := parseRoute(path)
	if !ok {
		return request{}, errRoute()
	}
	ns := namespace(r.URL)
	repo, err := repository(r, found.name, ns)
	if err != nil {
		return request{}, err
	}
	project, err := h.projects.Of(r)
	if err != nil {
		return request{}, withStatus(http.StatusBadRequest, errcode.ErrorCodeUnsupported, "%v", err)
	}
	if repo == artifact.Private {
		repo = artifact.PrivateTo(project.Dir)
	}
	return request{Request: r, route: found, project: project, repo: repo, ns: ns}, nil
}

func isRead(r *http.Request) bool { return r.Method == http.MethodGet || r.Method == http.MethodHead }

func (q *request) cacheQuery() cache.Query {
	return cache.Query{
		View:       q.project.View,
		Repo:       q.repo,
		StoredOnly: strings.Contains(q.Header.Get("Cache-Control"), "only-if-cached"),
		Optional:   q.mayBePush(),
	}
}

// ref parses text as a digest in q's repository.
func (q *request) ref(text string) (store.Ref, error) {
	d, err := store.ParseDigest(text)
	if err != nil {
		return store.Ref{}, errcode.ErrorCodeDigestInvalid.WithMessage(err.Error())
	}
	return store.Ref{Repo: q.repo, Digest: d}, nil
}

// manifestName returns the tag or the digest in q's path.
func (q *request) manifestName() (tag string, d digest.Digest, err error) {
	if strings.Contains(q.reference, ":") {
		ref, err := q.ref(q.reference)
		return "", ref.Digest, err
	}
	if err := store.CheckTag(q.reference); err != nil {
		if q.Method == http.MethodPut {
			return "", "", errcode.ErrorCodeManifestInvalid.WithMessage(err.Error())
		}
		return "", "", errcode.ErrorCodeManifestUnknown.WithMessage(err.Error())
	}
	return q.reference, "", nil
}

// describe names an image of q's repository for a message.
func (q *request) describe(tag string, d digest.Digest) string {
	return imageref.Ref{Repository: q.repo, Tag: tag, Digest: string(d)}.String()
}

// location returns the path of another resource of q's repository.
func (q *request) location(resource string) string {
	if q.ns != "" {
		resource += "?ns=" + url.QueryEscape(q.ns)
	}
	return "/v2/" + q.name + "/" + resource
}

// mayBePush reports whether q could be a client asking what it has to upload.
// Such a client gives up on any answer but yes and no. Nodes only pull.
func (q *request) mayBePush() bool { return q.Method == http.MethodHead && !q.fromNode() && !q.proxied }

// fromNode reports whether q comes from a container runtime that uses kreg as a mirror.
func (q *request) fromNode() bool {
	return q.ns != "" || (q.Header.Get(api.ClusterHeader) != "" && q.Header.Get(api.PodHeader) == "")
}

// isRecorded reports whether q belongs in the record of pulls.
func (q *request) isRecorded() bool {
	isKregsOwn := q.repo == api.ProbeRepository || q.repo == api.LoadRepository || artifact.IsReserved(q.repo)
	return q.Header.Get(api.RecordHeader) != "false" && !isKregsOwn
}

// pull describes q for the record.
func (q *request) pull(tag string, d digest.Digest) record.Request {
	// containerd resolves the name that it was given by HEAD, and fetches what that leads to by GET.
	isResolving := q.Method == http.MethodHead && q.fromNode()
	return record.Request{
		Project: q.project.Dir,
		Tallies: q.project.Tallies,
		Cluster: q.Header.Get(api.ClusterHeader),
		Repo:    q.repo,
		Tag:     tag,
		Digest:  d,
		Named:   tag != "" || isResolving,
	}
}
