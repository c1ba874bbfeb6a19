package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/server/cache"
	"github.com/kreg-dev/kreg/internal/server/oci"
	"github.com/kreg-dev/kreg/internal/upstream"
)

const (
	// tokenPath is the token service that the gateway names for every registry.
	tokenPath    = "/v2/kreg-token"
	tokenPrefix  = "kreg-"
	catalogPath  = "/v2/_catalog"
	tokenSeconds = 24 * 60 * 60
	maxTokenForm = 1 << 20
)

// registryRoute is narrow, since many other APIs have a version 2.
var registryRoute = regexp.MustCompile(
	`^/v2/(.+)/(manifests/[^/]+|(blobs|referrers)/sha(256|512):[0-9a-f]+|blobs/uploads(/[^/]*)?|tags/list)$`)

// registry answers for any registry from kreg's own. It asks every client for a
// token, which is how it learns the client's login and whether it means to push.
type registry struct{ oci *oci.Handler }

// access is what a client has told the token service.
type access struct {
	Login upstream.Credential
	Push  bool
}

type accessKey string

type loginKey struct {
	base  *cache.Network
	host  string
	login upstream.Credential
}

// Serve implements Protocol.
func (reg registry) Serve(w http.ResponseWriter, r *Request) error {
	path := r.URL.Path
	if path == tokenPath {
		return issueToken(w, r)
	}
	if !strings.HasPrefix(path, "/v2/") {
		return ErrNotMine
	}
	var repository string
	if match := registryRoute.FindStringSubmatch(path); match != nil {
		repository = match[1]
	} else if path != "/v2/" && path != catalogPath {
		return ErrNotMine
	}
	granted, ok := accessOf(r)
	if !ok {
		challenge(w.Header(), r, repository)
		writeReason(w, http.StatusUnauthorized, "ask the token service that Www-Authenticate names")
		return nil
	}

	host := imageref.CanonicalHost(r.URL.Host)
	withoutLogin := r.project.Network
	if err := r.useLogin(host, granted.Login); err != nil {
		return err
	}
	if !isRead(r.Request) && !r.Offline() {
		// A suite pulls what it has just pushed.
		withoutLogin.Expire(imageref.Repository(host, repository))
		r.project.Network.Expire(imageref.Repository(host, repository))
	}
	isPush := !isRead(r.Request) || (granted.Push && repository != "")
	if isPush || path == catalogPath {
		if err := r.keepProjectLoginFromPod(host, granted.Login); err != nil {
			return err
		}
		return r.forwardToRegistry(w, host, repository)
	}
	if r.cluster != "" {
		r.Header.Set(api.ClusterHeader, r.cluster)
		r.Header.Set(api.PodHeader, "true")
	}
	if r.FromHelm() && strings.HasSuffix(path, "/tags/list") {
		if err := r.serveChartVersions(w, host, repository); !errors.Is(err, ErrNotMine) {
			return err
		}
	}
	reg.oci.ServeAs(w, r.Request, r.project, host)
	return nil
}

func isRead(r *http.Request) bool { return r.Method == http.MethodGet || r.Method == http.MethodHead }

// accessOf reports false if the client must ask for a token first.
func accessOf(r *Request) (access, bool) {
	if user, password, ok := r.BasicAuth(); ok {
		return access{Login: upstream.Credential{Username: user, Password: password}}, true
	}
	token, hasToken := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	if !hasToken {
		// These know no token service, and need none at a public registry.
		return access{}, strings.HasPrefix(r.UserAgent(), "curl/") || strings.HasPrefix(r.UserAgent(), "Wget/")
	}
	if !strings.HasPrefix(token, tokenPrefix) {
		return access{Login: upstream.Credential{RegistryToken: token}}, true
	}
	granted, ok := r.Memo().Load(accessKey(r.URL.Host + " " + token))
	if !ok {
		return access{}, false
	}
	return granted.(access), true
}

func challenge(header http.Header, r *Request, repository string) {
	value := fmt.Sprintf("Bearer realm=%q,service=%q", r.URL.Scheme+"://"+r.URL.Host+tokenPath, r.URL.Host)
	if repository != "" {
		actions := "pull"
		if !isRead(r.Request) {
			actions = "pull,push"
		}
		value += fmt.Sprintf(",scope=%q", "repository:"+repository+":"+actions)
	}
	header.Set("Www-Authenticate", value)
	header.Set("Docker-Distribution-Api-Version", "registry/2.0")
}

// issueToken gives a token that stands for the client's login until the run ends.
func issueToken(w http.ResponseWriter, r *Request) error {
	r.Body = http.MaxBytesReader(w, r.Body, maxTokenForm)
	if r.ParseForm() != nil {
		writeReason(w, http.StatusBadRequest, "the request for a token is malformed")
		return nil
	}
	granted := access{Login: upstream.Credential{
		Username:      r.PostForm.Get("username"),
		Password:      r.PostForm.Get("password"),
		IdentityToken: r.PostForm.Get("refresh_token"),
	}}
	if user, password, ok := r.BasicAuth(); ok {
		granted.Login = upstream.Credential{Username: user, Password: password}
	}
	granted.Push = slices.ContainsFunc(strings.Fields(strings.Join(r.Form["scope"], " ")), allowsPush)

	encoded, err := json.Marshal(granted)
	if err != nil {
		return err
	}
	token := tokenPrefix + digest.FromString(r.run.secret+string(encoded)).Encoded()
	r.Memo().Store(accessKey(r.URL.Host+" "+token), granted)
	w.Header().Set("Content-Type", "application/json")
	return json.NewEncoder(w).Encode(struct {
		Token       string `json:"token"`
		AccessToken string `json:"access_token"`
		ExpiresIn   int    `json:"expires_in"`
	}{token, token, tokenSeconds})
}

// allowsPush reads a scope such as repository:org/app:pull,push.
func allowsPush(scope string) bool {
	actions := scope[strings.LastIndex(scope, ":")+1:]
	return slices.Contains(strings.Split(actions, ","), "push")
}

// useLogin has the request reach a registry with its client's login. A tag
// that is cached so answers only this project.
func (r *Request) useLogin(host string, login upstream.Credential) error {
	view := *r.project.View
	usual := view.Mirrors.OfHost(host)
	own := []string{"a login of " + r.project.Dir}
	mirrors := slices.Concat(usual, own)
	if login != (upstream.Credential{}) && !r.Offline() {
		network, err := r.networkWithLogin(loginKey{base: view.Network, host: host, login: login})
		if err != nil {
			return err
		}
		view.Network = network
		mirrors = slices.Concat(own, usual)
	}
	view.Mirrors = cache.Mirrors{Default: mirrors}
	r.project.View = &view
	return nil
}

// keepProjectLoginFromPod gives a pod no more than a node has, for which the project's login only pulls.
func (r *Request) keepProjectLoginFromPod(host string, own upstream.Credential) error {
	if r.cluster == "" || own != (upstream.Credential{}) || r.Offline() {
		return nil
	}
	view := *r.project.View
	anonymous, err := r.networkWithLogin(loginKey{base: view.Network, host: host})
	if err != nil {
		return err
	}
	view.Network = anonymous
	r.project.View = &view
	return nil
}

func (r *Request) networkWithLogin(key loginKey) (*cache.Network, error) {
	if found, ok := r.Memo().Load(key); ok {
		return found.(*cache.Network), nil
	}
	network, err := r.gateway.cache.WithLogin(key.base, key.host, key.login)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(r.run.ctx, network.Close)
	found, _ := r.Memo().LoadOrStore(key, network)
	return found.(*cache.Network), nil
}

// forwardToRegistry passes on what kreg cannot answer: the catalog, and a push
// with its reads, since kreg has blobs that the real registry lacks.
func (r *Request) forwardToRegistry(w http.ResponseWriter, host, repository string) error {
	item := api.Item{Kind: api.KindLive, Name: host + "/" + repository}
	reason := "it is a push to an outside registry"
	if repository == "" {
		item.Name = host + catalogPath
		reason = "it is a registry's catalog"
	}
	if r.Offline() && r.Method == http.MethodHead {
		return notFound(item.Name) // so that the client goes on to a request whose refusal it can show
	}
	if r.Offline() {
		return r.refuseLive(item, reason)
	}
	r.recordLive(item, reason)
	return r.proxy(w, r.project.Network.Forwarder(host, repository))
}
