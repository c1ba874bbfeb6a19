package upstream

// Options returns what the client was made with, for another client that should go the same way.
func (c *Client) Options() Options { return c.opts }
