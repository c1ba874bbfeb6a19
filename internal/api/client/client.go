// Package client talks to a running kreg: its /kreg/v1 routes directly, and its
// OCI API through go-containerregistry.
package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/image/imageref"
)

// Client is a connection to one kreg. It is safe for concurrent use.
type Client struct {
	address   string
	home      imageref.Home
	transport http.RoundTripper
	session   Session
}

// New returns a client of the kreg at address, which is HOST:PORT.
func New(address string) (*Client, error) {
	host, portText, splitErr := net.SplitHostPort(address)
	port, portErr := strconv.ParseUint(portText, 10, 16)
	if splitErr != nil || portErr != nil || host == "" || port == 0 {
		return nil, fmt.Errorf("%q is not a registry address: write it as HOST:PORT, such as kreg:5001", address)
	}
	return newClient(address, imageref.Home{Port: int(port), Alias: address}), nil
}

// Local returns a client of the kreg on a port of this machine.
func Local(port int) *Client {
	return newClient("127.0.0.1:"+strconv.Itoa(port), imageref.Home{Port: port})
}

func newClient(address string, home imageref.Home) *Client {
	// There is no Proxy: kreg is never behind the user's, whatever NO_PROXY says.
	return &Client{address: address, home: home, transport: &http.Transport{
		DialContext:         (&net.Dialer{Timeout: 5 * time.Second}).DialContext,
		MaxIdleConnsPerHost: 64,
		IdleConnTimeout:     30 * time.Second,
		DisableCompression:  true,
	}}
}

// Address returns the HOST:PORT that the client dials.
func (c *Client) Address() string { return c.address }

// Home returns the names that mean this registry.
func (c *Client) Home() imageref.Home { return c.home }

// get decodes the answer of a /kreg/v1 route.
func get[Out any](ctx context.Context, c *Client, path string) (Out, error) {
	return call[Out](ctx, c, http.MethodGet, path, nil)
}

// send is like get for a route that takes a body.
func send[Out, In any](ctx context.Context, c *Client, method, path string, in In) (Out, error) {
	body, err := json.Marshal(in)
	if err != nil {
		return *new(Out), err
	}
	return call[Out](ctx, c, method, path, body)
}

func call[Out any](ctx context.Context, c *Client, method, path string, body []byte) (out Out, err error) {
	resp, err := c.request(ctx, method, path, bytes.NewReader(body))
	if err != nil {
		return out, err
	}
	defer resp.Body.Close()
	if resp.StatusCode == http.StatusNoContent {
		return out, nil
	}
	return decode[Out](c, path, resp.Body)
}

func decode[Out any](c *Client, path string, body io.Reader) (out Out, err error) {
	if err := json.NewDecoder(body).Decode(&out); err != nil {
		return out, fmt.Errorf("%s does not answer %s as kreg does: %w", c.address, path, err)
	}
	return out, nil
}

// request returns a successful answer of a /kreg/v1 route, whose body the caller closes.
func (c *Client) request(ctx context.Context, method, path string, body io.Reader) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, "http://"+c.address+path, body)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	resp, err := c.roundTrip(req)
	if err != nil {
		return nil, fmt.Errorf("kreg at %s does not answer: %w", c.address, err)
	}
	if resp.StatusCode == http.StatusOK || resp.StatusCode == http.StatusNoContent {
		return resp, nil
	}
	defer resp.Body.Close()
	return nil, c.refusal(resp)
}

// refusal returns the error that a /kreg/v1 route answered with.
func (c *Client) refusal(resp *http.Response) error {
	var failure api.Error
	err := json.NewDecoder(io.LimitReader(resp.Body, 1<<20)).Decode(&failure)
	if err != nil || failure.Message == "" {
		return fmt.Errorf("%s answered %s to %s %s: it is not kreg, or an older one",
			c.address, resp.Status, resp.Request.Method, resp.Request.URL.Path)
	}
	return errors.New(failure.Message)
}
