package client

import (
	"context"
	"net/http"

	"github.com/kreg-dev/kreg/internal/api"
)

// Verify has the registry hash all that it stores, and remove what is damaged.
// It takes as long as reading the whole store.
func (c *Client) Verify(ctx context.Context) (api.Verified, error) {
	return call[api.Verified](ctx, c, http.MethodPost, api.VerifyPath, nil)
}
