package pull

import (
	"context"

	"github.com/sirupsen/logrus"

	"github.com/kreg-dev/kreg/internal/access"
	"github.com/kreg-dev/kreg/internal/client"
	"github.com/kreg-dev/kreg/internal/lockfile"
	"github.com/kreg-dev/kreg/internal/project"
	"github.com/kreg-dev/kreg/internal/upstream"
)

// New returns a Puller for all platforms that follows a project's lock and the
// daemon's settings, with the user's logins.
func New(ctx context.Context, c *client.Client, p *project.Project, log logrus.FieldLogger) (*Puller, error) {
	lock, err := lockfile.Read(p.LockPath())
	if err != nil {
		return nil, err
	}
	settings, err := c.Settings(ctx)
	if err != nil {
		return nil, err
	}
	upstreams, err := upstream.New(access.Options(settings, access.Logins{Project: p, Log: log}, c.Home()))
	if err != nil {
		return nil, err
	}
	return &Puller{Kreg: c, Upstreams: upstreams, Settings: settings, Lock: lock, Log: log}, nil
}
