package client

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/artifact"
)

// Run is a run that has started. It ends with End, or with this process.
type Run struct {
	api.Run
	client *Client
	end    context.CancelFunc
}

// StartRun starts a run for the client's project. ctx bounds only the start.
func (c *Client) StartRun(ctx context.Context, newRun api.NewRun) (*Run, error) {
	body, err := json.Marshal(newRun)
	if err != nil {
		return nil, err
	}
	held, end := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, end)()
	answer, err := c.stream(held, http.MethodPost, api.RunsPath, bytes.NewReader(body))
	if err != nil {
		end()
		return nil, err
	}
	run := &Run{client: c, end: end}
	if err := json.NewDecoder(answer).Decode(&run.Run); err != nil {
		end()
		return nil, fmt.Errorf("%s does not answer %s as kreg does: %w", c.address, api.RunsPath, err)
	}
	return run, nil
}

// Proxy returns the value of HTTPS_PROXY, which holds the run's credentials.
func (r *Run) Proxy() *url.URL {
	return &url.URL{Scheme: "http", User: url.UserPassword(r.ID, r.Secret), Host: r.client.address}
}

// Record returns what the run, and those nested in it, have asked for. It fails once the run has ended.
func (r *Run) Record(ctx context.Context) (api.Record, error) {
	return get[api.Record](ctx, r.client, api.RunsPath+"/"+r.ID)
}

// End makes the run's credentials useless, and cuts its connections.
func (r *Run) End() { r.end() }

// PutFile stores a body, and returns its item with the Digest and the Size.
func (c *Client) PutFile(ctx context.Context, file api.StoredFile, body io.Reader) (api.Item, error) {
	head, err := json.Marshal(file)
	if err != nil {
		return api.Item{}, err
	}
	answer, err := c.stream(ctx, http.MethodPut, api.FilesPath, io.MultiReader(bytes.NewReader(head), body))
	if err != nil {
		return api.Item{}, err
	}
	defer answer.Close()
	var item api.Item
	err = json.NewDecoder(answer).Decode(&item)
	return item, err
}

// OpenFile reads the stored body of an item. It needs the item's Digest and Private.
func (c *Client) OpenFile(ctx context.Context, item api.Item) (io.ReadCloser, error) {
	return c.stream(ctx, http.MethodGet, "/v2/"+artifact.Repository(item.Private)+"/blobs/"+item.Digest, nil)
}

// stream returns the body of a successful answer.
func (c *Client) stream(ctx context.Context, method, path string, body io.Reader) (io.ReadCloser, error) {
	req, err := http.NewRequestWithContext(ctx, method, "http://"+c.address+path, body)
	if err != nil {
		return nil, err
	}
	req.Header.Set(api.RecordHeader, "false")
	resp, err := c.roundTrip(req)
	if err != nil {
		return nil, fmt.Errorf("%s %s to kreg at %s: %w", method, path, c.address, err)
	}
	if resp.StatusCode == http.StatusOK {
		return resp.Body, nil
	}
	defer resp.Body.Close()
	var failure api.Error
	if json.NewDecoder(io.LimitReader(resp.Body, 1<<20)).Decode(&failure) != nil || failure.Message == "" {
		return nil, fmt.Errorf("kreg at %s answered %s to %s %s", c.address, resp.Status, method, path)
	}
	return nil, fmt.Errorf("%s", failure.Message)
}
