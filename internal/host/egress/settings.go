// Package egress owns how the user's own means reach upstreams: Docker logins,
// the variables and CA files that kreg.yaml names, and the engine's network.
package egress

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sirupsen/logrus"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/project"
	"github.com/kreg-dev/kreg/internal/upstream"
)

// Settings returns the stored settings as a project and the --upstream flags of
// this and earlier runs change them. flags are URLs by host, and an empty one
// ends an override. With no project, what the flags do not mention stays.
//
// Only upstreams that are named in one of these ways, and the parent, get a login.
func Settings(
	ctx context.Context, stored api.Settings, p *project.Project, flags map[string]string, log logrus.FieldLogger,
) (api.Settings, error) {
	return merge(stored, p, flags, func(server string, u project.Upstream, known bool) *api.Credentials {
		return credentials(ctx, server, u, known, log)
	})
}

// Routes is Settings with no logins, so it runs no credential helper.
func Routes(stored api.Settings, p *project.Project, flags map[string]string) (api.Settings, error) {
	return merge(stored, p, flags, func(string, project.Upstream, bool) *api.Credentials { return nil })
}

// loginFinder gives the login for a server; known is whether the daemon has its upstream already.
type loginFinder func(server string, u project.Upstream, known bool) *api.Credentials

func merge(stored api.Settings, p *project.Project, flags map[string]string, find loginFinder) (api.Settings, error) {
	settings := stored
	settings.Upstreams = map[string]api.Upstream{}
	var problems []error
	if p.Found {
		cas, err := readCAs(p)
		problems = append(problems, err)
		settings.CAs = cas
		settings.Direct = p.Direct
		settings.Parent = nil
	} else {
		maps.Copy(settings.Upstreams, stored.Upstreams)
	}
	applyFlags(&settings, flags)

	named := namedUpstreams(p, settings.Overrides)
	for _, host := range slices.Sorted(maps.Keys(named)) {
		_, known := stored.Upstreams[host]
		u, err := describe(host, named[host], known, find)
		if err != nil {
			problems = append(problems, fmt.Errorf("upstream %s: %w", host, err))
		}
		settings.Upstreams[host] = u
	}
	if p.Parent != nil {
		parent, err := describe("", *p.Parent, stored.Parent != nil, find)
		if err != nil {
			problems = append(problems, fmt.Errorf("parent: %w", err))
		}
		settings.Parent = &parent
	}
	return settings, errors.Join(problems...)
}

// applyFlags gives settings overrides of their own, with the flags' changes.
func applyFlags(settings *api.Settings, flags map[string]string) {
	overrides := map[string]string{}
	maps.Copy(overrides, settings.Overrides)
	for host, url := range flags {
		host = canonicalHost(host)
		if url != "" {
			overrides[host] = url
			continue
		}
		delete(overrides, host)
		delete(settings.Upstreams, host)
	}
	settings.Overrides = overrides
}

// namedUpstreams returns the project's upstreams as the overrides change them.
func namedUpstreams(p *project.Project, overrides map[string]string) map[string]project.Upstream {
	named := map[string]project.Upstream{}
	for host, u := range p.Upstreams {
		named[canonicalHost(host)] = u
	}
	for host, url := range overrides {
		u := named[host]
		if serverOf(host, url) != serverOf(host, u.URL) {
			// The project's login is for the project's server.
			u = project.Upstream{}
		}
		u.URL = url
		named[host] = u
	}
	return named
}

// describe returns an upstream of kreg.yaml as the daemon takes it.
func describe(host string, u project.Upstream, known bool, find loginFinder) (api.Upstream, error) {
	base, err := upstream.ParseURL(cmp.Or(u.URL, upstream.DefaultURL(host)))
	if err != nil {
		return api.Upstream{}, err
	}
	login := find(base.Host, u, known)
	return api.Upstream{URL: u.URL, Credentials: login}, nil
}

// credentials lets the daemon keep the login of an upstream that it knows when
// none is found now, so that kreg up in another shell undoes nothing.
func credentials(
	ctx context.Context, server string, u project.Upstream, known bool, log logrus.FieldLogger,
) *api.Credentials {
	login, err := findLogin(ctx, server, u)
	found := login != upstream.Credential{}
	if err != nil {
		log.Warnf("found no login for %s: %v", server, err)
	} else if !found && u.Credentials == project.DockerCredentials {
		host := upstream.LoginHost(server)
		log.Warnf("%s asks for your login to %s, and you have none: run `docker login %[2]s`", project.ConfigFile, host)
	}
	if known && !found {
		return nil
	}
	return new(api.Credentials(login))
}

func canonicalHost(host string) string {
	repository := imageref.Repository(host, "any/path")
	canonical, _, ok := imageref.SplitRepository(repository)
	if !ok {
		return strings.ToLower(host)
	}
	return canonical
}

// serverOf returns the host that is really contacted for an upstream.
func serverOf(host, url string) string {
	base, err := upstream.ParseURL(cmp.Or(url, upstream.DefaultURL(host)))
	if err != nil {
		return ""
	}
	return base.Host
}
