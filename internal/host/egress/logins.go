package egress

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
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
	login, err := lookup(ctx, host, l.declared(host))
	if err != nil {
		l.Log.Warnf("going on with no login for %s: %v", host, err)
	}
	return login
}

func (l Logins) declared(server string) project.Upstream {
	if u := l.Project.Parent; u != nil && u.UsernameEnv != "" && serverOf("", u.URL) == server {
		return *u
	}
	for _, host := range slices.Sorted(maps.Keys(l.Project.Upstreams)) {
		if u := l.Project.Upstreams[host]; u.UsernameEnv != "" && serverOf(canonicalHost(host), u.URL) == server {
			return u
		}
	}
	return project.Upstream{}
}

func lookup(ctx context.Context, host string, declared project.Upstream) (upstream.Credential, error) {
	if declared.UsernameEnv != "" {
		username, password, err := declared.Login(os.LookupEnv)
		if err != nil {
			return upstream.Credential{}, err
		}
		return upstream.Credential{Username: username, Password: password}, nil
	}
	type answer struct {
		login upstream.Credential
		err   error
	}
	// A helper is run with no context, and may wait for a prompt that nobody sees.
	done := make(chan answer, 1)
	go func() {
		login, err := dockerLogin(host)
		done <- answer{login, err}
	}()
	select {
	case a := <-done:
		return a.login, a.err
	case <-ctx.Done():
		return upstream.Credential{}, ctx.Err()
	case <-time.After(helperTimeout):
		return upstream.Credential{}, errors.New("the credential helper does not answer")
	}
}

func dockerLogin(host string) (upstream.Credential, error) {
	registry, err := name.NewRegistry(upstream.LoginHost(host))
	if err != nil {
		return upstream.Credential{}, err
	}
	authenticator, err := authn.DefaultKeychain.Resolve(registry)
	if err != nil {
		return upstream.Credential{}, fmt.Errorf("reading Docker's credentials: %w", err)
	}
	c, err := authenticator.Authorization()
	if err != nil {
		return upstream.Credential{}, err
	}
	return upstream.Credential{Username: c.Username, Password: c.Password, IdentityToken: c.IdentityToken, RegistryToken: c.RegistryToken}, nil
}
