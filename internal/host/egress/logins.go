package egress

import (
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/kreg-dev/kreg/internal/project"
	"github.com/kreg-dev/kreg/internal/upstream"
)

// helperTimeout is how long a credential helper may take.
const helperTimeout = 15 * time.Second

// Logins finds the user's login for a server: in the variables that kreg.yaml
// names for it, or else in Docker's or podman's configuration and helpers.
type Logins struct {
	Project *project.Project
	Log     logrus.FieldLogger
}

// For returns the login for the server at host. When there is none to be had it
// returns the empty one, since a broken helper must not block a public image.
func (l Logins) For(ctx context.Context, host string) upstream.Credential {
	login, err := findLogin(ctx, host, l.declared(host))
	if err != nil {
		l.Log.Warnf("going on with no login for %s: %v", host, err)
	}
	return login
}

// declared returns the entry of kreg.yaml that names variables for server, if any.
func (l Logins) declared(server string) project.Upstream {
	parent := l.Project.Parent
	if parent != nil && parent.UsernameEnv != "" && serverOf("", parent.URL) == server {
		return *parent
	}
	for _, host := range slices.Sorted(maps.Keys(l.Project.Upstreams)) {
		u := l.Project.Upstreams[host]
		if u.UsernameEnv != "" && serverOf(canonicalHost(host), u.URL) == server {
			return u
		}
	}
	return project.Upstream{}
}

func findLogin(ctx context.Context, host string, declared project.Upstream) (upstream.Credential, error) {
	if declared.UsernameEnv != "" {
		username, password, err := declared.Login(os.LookupEnv)
		if err != nil {
			return upstream.Credential{}, err
		}
		return upstream.Credential{Username: username, Password: password}, nil
	}
	type result struct {
		login upstream.Credential
		err   error
	}
	// A helper is run with no context, and may wait for a prompt that nobody sees.
	done := make(chan result, 1)
	go func() {
		login, err := storedLogin(upstream.LoginHost(host))
		done <- result{login, err}
	}()
	select {
	case found := <-done:
		return found.login, found.err
	case <-ctx.Done():
		return upstream.Credential{}, ctx.Err()
	case <-time.After(helperTimeout):
		return upstream.Credential{}, errors.New("the credential helper does not answer")
	}
}
