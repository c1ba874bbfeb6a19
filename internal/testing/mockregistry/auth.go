package mockregistry

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

var repositoryInPath = regexp.MustCompile(`^/v2/(.+)/(manifests|blobs|tags|referrers)/`)

// grant is what a token stands for.
type grant struct {
	repositories []string
	loggedIn     bool
}

// RevokeTokens makes every token so far invalid, as if it had expired.
func (m *Registry) RevokeTokens() {
	m.mu.Lock()
	defer m.mu.Unlock()
	clear(m.tokens)
}

// authorize reports whether a request may go on, and answers it if not.
func (m *Registry) authorize(w http.ResponseWriter, r *http.Request) bool {
	if m.allows(r) {
		return true
	}
	w.Header().Set("Www-Authenticate", m.challenge(r))
	writeError(w, http.StatusUnauthorized, "UNAUTHORIZED", "authentication required")
	return false
}

func (m *Registry) allows(r *http.Request) bool {
	reads := r.Method == http.MethodGet || r.Method == http.MethodHead
	open := m.opts.Username == "" || (m.opts.Public && reads)
	if !m.opts.Token {
		return open || m.loggedIn(r)
	}
	g, known := m.grantFor(r)
	repository := repositoryOf(r)
	inScope := repository == "" || slices.Contains(g.repositories, repository)
	return known && inScope && (open || g.loggedIn)
}

func (m *Registry) grantFor(r *http.Request) (grant, bool) {
	token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	m.mu.Lock()
	defer m.mu.Unlock()
	g, known := m.tokens[token]
	return g, known
}

func (m *Registry) challenge(r *http.Request) string {
	if !m.opts.Token {
		return `Basic realm="mock"`
	}
	scheme := "http"
	if r.TLS != nil {
		scheme = "https"
	}
	challenge := fmt.Sprintf(`Bearer realm="%s://%s/token",service="mock"`, scheme, r.Host)
	if repository := repositoryOf(r); repository != "" {
		challenge += fmt.Sprintf(`,scope="repository:%s:pull,push"`, repository)
	}
	return challenge
}

// repositoryOf returns "" for a route that is about no repository.
func repositoryOf(r *http.Request) string {
	match := repositoryInPath.FindStringSubmatch(r.URL.Path)
	if match == nil {
		return ""
	}
	return match[1]
}

// loggedIn takes the password as Basic authentication, or in an OAuth form as a
// password or a refresh token.
func (m *Registry) loggedIn(r *http.Request) bool {
	if m.opts.Username == "" {
		return false
	}
	if r.URL.Path != "/token" || r.Method != http.MethodPost {
		user, password, _ := r.BasicAuth()
		return user == m.opts.Username && password == m.opts.Password
	}
	if r.PostFormValue("grant_type") == "password" {
		return r.PostFormValue("username") == m.opts.Username && r.PostFormValue("password") == m.opts.Password
	}
	return r.PostFormValue("refresh_token") == m.opts.Password
}

// serveToken gives an anonymous client a token even if that has no rights, as
// Docker Hub does.
func (m *Registry) serveToken(w http.ResponseWriter, r *http.Request) {
	g := grant{loggedIn: m.loggedIn(r)}
	if !g.loggedIn && (r.Header.Get("Authorization") != "" || r.Method == http.MethodPost) {
		writeError(w, http.StatusUnauthorized, "UNAUTHORIZED", "incorrect username or password")
		return
	}
	_ = r.ParseForm()
	scopes := strings.Join(r.Form["scope"], " ")
	for scope := range strings.FieldsSeq(scopes) {
		if parts := strings.Split(scope, ":"); len(parts) == 3 {
			g.repositories = append(g.repositories, parts[1])
		}
	}
	token := rand.Text()
	m.mu.Lock()
	m.tokens[token] = g
	m.mu.Unlock()
	field := "token"
	if r.Method == http.MethodPost {
		field = "access_token"
	}
	_ = json.NewEncoder(w).Encode(map[string]string{field: token})
}
