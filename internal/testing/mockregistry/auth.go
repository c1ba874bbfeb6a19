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
	reads := r.Method == http.MethodGet || r.Method == http.MethodHead
	open := m.opts.Username == "" || m.opts.Public && reads
	challenge := `Basic realm="mock"`
	if m.opts.Token {
		m.mu.Lock()
		g, known := m.tokens[strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")]
		m.mu.Unlock()
		match := repositoryInPath.FindStringSubmatch(r.URL.Path)
		if known && (open || g.loggedIn) && (match == nil || slices.Contains(g.repositories, match[1])) {
			return true
		}
		scheme := "http"
		if r.TLS != nil {
			scheme = "https"
		}
		challenge = fmt.Sprintf(`Bearer realm="%s://%s/token",service="mock"`, scheme, r.Host)
		if match != nil {
			challenge += fmt.Sprintf(`,scope="repository:%s:pull,push"`, match[1])
		}
	} else if open || m.loggedIn(r) {
		return true
	}
	w.Header().Set("Www-Authenticate", challenge)
	writeError(w, http.StatusUnauthorized, "UNAUTHORIZED", "authentication required")
	return false
}

// loggedIn takes the password as Basic authentication or as a refresh token.
func (m *Registry) loggedIn(r *http.Request) bool {
	user, password, _ := r.BasicAuth()
	if r.URL.Path == "/token" && r.Method == http.MethodPost {
		user, password = m.opts.Username, r.PostFormValue("refresh_token")
	}
	return m.opts.Username != "" && user == m.opts.Username && password == m.opts.Password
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
	for _, scope := range strings.Fields(strings.Join(r.Form["scope"], " ")) {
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
