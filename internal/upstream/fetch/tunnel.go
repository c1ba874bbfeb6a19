package fetch

import (
	"context"
	"net"
	"net/url"
)

// Tunnel connects to HOST:PORT, or to where upstreams: maps it, with no guard.
func (c *Client) Tunnel(ctx context.Context, address string) (net.Conn, error) {
	target := &url.URL{Scheme: "https", Host: address}
	return c.pool.Connect(ctx, c.named[Host(target)].locate(target))
}
