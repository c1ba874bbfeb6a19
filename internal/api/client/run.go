package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync/atomic"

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
	resp, err := c.request(held, http.MethodPost, api.RunsPath, bytes.NewReader(body))
	if err != nil {
		end()
		return nil, err
	}
	context.AfterFunc(held, func() { _ = resp.Body.Close() })
	run, err := decode[api.Run](c, api.RunsPath, resp.Body)
	if err != nil {
		end()
		return nil, err
	}
	return &Run{Run: run, client: c, end: end}, nil
}

// Proxy returns the value of HTTPS_PROXY, which holds the run's credentials.
func (r *Run) Proxy() *url.URL {
	return &url.URL{Scheme: "http", User: url.UserPassword(r.ID, r.Secret), Host: r.client.address}
}

// Record returns what the run, and those nested in it, have asked for. It fails once the run has ended.
func (r *Run) Record(ctx context.Context) (api.Record, error) {
	return get[api.Record](ctx, r.client, api.RunsPath+"/"+r.ID)
}

// ClaimCluster makes a cluster part of the run with that ID, until the run ends.
func (c *Client) ClaimCluster(ctx context.Context, runID, name string) error {
	_, err := c.claim(ctx, runID, api.Claim{Cluster: name})
	return err
}

// ClaimFreeCluster is like ClaimCluster, but reports false for a cluster that a run beside this one uses.
func (c *Client) ClaimFreeCluster(ctx context.Context, runID, name string) (bool, error) {
	return c.claim(ctx, runID, api.Claim{Cluster: name, IfFree: true})
}

func (c *Client) claim(ctx context.Context, runID string, claim api.Claim) (bool, error) {
	answer, err := send[api.Claimed](ctx, c, http.MethodPost, api.RunsPath+"/"+url.PathEscape(runID)+"/claims", claim)
	return answer.Claimed, err
}

// End makes the run's credentials useless, and cuts its connections.
func (r *Run) End() { r.end() }

// PutFile stores a body, and returns its item with the Digest and the Size.
func (c *Client) PutFile(ctx context.Context, file api.StoredFile, body io.Reader) (api.Item, error) {
	head, err := json.Marshal(file)
	if err != nil {
		return api.Item{}, err
	}
	source := &watchedReader{Reader: body}
	resp, err := c.request(ctx, http.MethodPut, api.FilesPath, io.MultiReader(bytes.NewReader(head), source))
	if readErr := source.failure.Load(); err != nil && readErr != nil {
		return api.Item{}, *readErr
	}
	if err != nil {
		return api.Item{}, err
	}
	defer resp.Body.Close()
	return decode[api.Item](c, api.FilesPath, resp.Body)
}

// watchedReader keeps the failure of a download from being blamed on the kreg that it is sent to.
type watchedReader struct {
	io.Reader
	failure atomic.Pointer[error]
}

func (r *watchedReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		r.failure.Store(&err)
	}
	return n, err
}

// OpenFile reads the stored body of an item. It needs the item's Digest and Private.
func (c *Client) OpenFile(ctx context.Context, item api.Item) (io.ReadCloser, error) {
	address := "http://" + c.address + "/v2/" + artifact.Repository(item.Private) + "/blobs/" + item.Digest
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	resp, err := c.roundTrip(req)
	if err != nil {
		return nil, fmt.Errorf("kreg at %s does not answer: %w", c.address, err)
	}
	if resp.StatusCode != http.StatusOK {
		_ = resp.Body.Close()
		return nil, fmt.Errorf("kreg at %s answered %s for the stored copy of %s", c.address, resp.Status, item.Name)
	}
	return resp.Body, nil
}
