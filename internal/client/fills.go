package client

import (
	"context"
	"time"
)

// AwaitFills returns when the registry is downloading nothing. It completes
// images in the background after a node has pulled part of them, so whatever
// needs whole images waits for that first. waiting is called once if it must wait.
func (c *Client) AwaitFills(ctx context.Context, waiting func()) error {
	for first := true; ; first = false {
		status, err := c.Status(ctx)
		if err != nil || status.Filling == 0 {
			return err
		}
		if first {
			waiting()
		}
		time.Sleep(50 * time.Millisecond)
	}
}
