// Package mockgit is a git host for tests, served by the real git http-backend.
package mockgit

import (
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kreg-dev/kreg/internal/testing/expect"
)

// Options configure a Server. The zero value is a public host.
type Options struct {
	// Login is the USER:PASSWORD that every request must have.
	Login string
	// Version0 makes the host ignore a client's wish for version 2 of the protocol.
	Version0 bool
	// Wrap goes around the host's handler, to add faults.
	Wrap func(http.Handler) http.Handler
}

// Server is a git host on a loopback port, for one test.
type Server struct {
	// URL is http://127.0.0.1:PORT.
	URL string
	// Requests counts all that the host received.
	Requests atomic.Int64

	t    testing.TB
	root string
}

// Start serves a host with no repositories until the test ends.
func Start(t testing.TB, opts Options) *Server {
	t.Helper()
	expect.Programs(t, "git")
	s := &Server{t: t, root: t.TempDir()}
	var backend http.Handler = &cgi.Handler{
		Path: expect.Must(exec.LookPath("git")),
		Args: []string{"http-backend"},
		Env:  append(Env(), "GIT_PROJECT_ROOT="+s.root, "GIT_HTTP_EXPORT_ALL=1"),
	}
	if opts.Wrap != nil {
		backend = opts.Wrap(backend)
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.Requests.Add(1)
		user, password, _ := r.BasicAuth()
		if opts.Login != "" && opts.Login != user+":"+password {
			w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		if opts.Version0 {
			r.Header.Del("Git-Protocol")
		}
		r.URL.Path = strings.Replace(r.URL.Path, ".git/", "/", 1)
		backend.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

// Env is a whole environment for git. With no HOME, git reads none of the user's settings.
func Env() []string {
	return []string{
		"GIT_CONFIG_NOSYSTEM=1",
		"GIT_TERMINAL_PROMPT=0",
		"GIT_AUTHOR_NAME=Test",
		"GIT_AUTHOR_EMAIL=test@example.com",
		"GIT_COMMITTER_NAME=Test",
		"GIT_COMMITTER_EMAIL=test@example.com",
	}
}

// Repository is a repository on a Server, whose default branch is main.
type Repository struct {
	t   testing.TB
	dir string
}

// Repository makes an empty repository at a path such as "org/app". It is served
// there with and without ".git", and accepts pushes to other branches than main.
func (s *Server) Repository(path string) *Repository {
	s.t.Helper()
	r := &Repository{t: s.t, dir: filepath.Join(s.root, filepath.FromSlash(path))}
	expect.OK(s.t, os.MkdirAll(r.dir, 0o755))
	r.Git("init", "--initial-branch=main", "--template=")
	r.Git("config", "http.receivepack", "true")
	return r
}

// Commit adds files to the current branch, and returns the commit's ID.
func (r *Repository) Commit(message string, files map[string]string) string {
	r.t.Helper()
	expect.Files(r.t, r.dir, files)
	r.Git("add", ".")
	r.Git("commit", "--allow-empty", "--message", message)
	return r.Git("rev-parse", "HEAD")
}

// Git runs git in the repository, and returns its trimmed output.
func (r *Repository) Git(args ...string) string {
	r.t.Helper()
	cmd := exec.CommandContext(r.t.Context(), "git", args...)
	cmd.Dir = r.dir
	cmd.Env = Env()
	output, err := cmd.CombinedOutput()
	if err != nil {
		r.t.Fatalf("git %s: %v\n%s", strings.Join(args, " "), err, output)
	}
	return strings.TrimSpace(string(output))
}
