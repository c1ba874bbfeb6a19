package client

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/image/imageref"
)

// Session is what all requests of a client have in common.
type Session struct {
	// Project is the folder that the requests name, if any.
	Project string
	// Run is the ID of the run that the requests belong to, if any.
	Run string
	// BeforeMove is called before each write that may change what tags mean.
	BeforeMove func(tags ...imageref.Ref)
	// Warn receives the registry's warnings.
	Warn func(message string)
}

// With returns a client that shares c's connections, and has another session.
func (c *Client) With(session Session) *Client {
	other := *c
	other.session = session
	return &other
}

// InRun returns a client like c, whose requests belong to the run with that ID.
func (c *Client) InRun(id string) *Client {
	session := c.session
	session.Run = id
	return c.With(session)
}

// Project returns the folder that the client's requests name, if any.
func (c *Client) Project() string { return c.session.Project }

func (c *Client) beforeMove(tags ...imageref.Ref) {
	if c.session.BeforeMove != nil {
		c.session.BeforeMove(tags...)
	}
}

// roundTrip changes req's header.
func (c *Client) roundTrip(req *http.Request) (*http.Response, error) {
	if c.session.Project != "" {
		req.Header.Set(api.ProjectHeader, api.EncodeProject(c.session.Project))
	}
	if c.session.Run != "" {
		req.Header.Set(api.RunHeader, c.session.Run)
	}
	resp, err := c.transport.RoundTrip(req)
	if err != nil || c.session.Warn == nil {
		return resp, err
	}
	// The distribution spec writes a warning as: 299 - "text".
	for _, warning := range resp.Header.Values("Warning") {
		if message, err := strconv.Unquote(strings.TrimPrefix(warning, "299 - ")); err == nil {
			c.session.Warn(message)
		}
	}
	return resp, nil
}
