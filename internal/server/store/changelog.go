package store

import "sync"

// changeLog notes the repositories that change while Prune surveys them.
type changeLog struct {
	mu    sync.Mutex
	repos map[string]bool // nil unless a survey runs
}

func (c *changeLog) add(repo string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.repos != nil {
		c.repos[repo] = true
	}
}

// swap starts a log in next, or stops logging if that is nil, and returns the last log.
func (c *changeLog) swap(next map[string]bool) map[string]bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	last := c.repos
	c.repos = next
	return last
}
