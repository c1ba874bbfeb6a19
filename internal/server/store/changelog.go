package store

import "sync"

// changeLog notes the repositories that change while Prune scans them.
type changeLog struct {
	mu    sync.Mutex
	repos map[string]bool // nil unless a scan runs
}

func (c *changeLog) start() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.repos = map[string]bool{}
}

func (c *changeLog) add(repo string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.repos != nil {
		c.repos[repo] = true
	}
}

// stop returns the repositories that have changed since start.
func (c *changeLog) stop() map[string]bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	repos := c.repos
	c.repos = nil
	return repos
}
