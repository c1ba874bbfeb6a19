package store

import (
	"maps"
	"sync"
	"time"

	"github.com/opencontainers/go-digest"
)

// ClaimLifetime is how long a push may take between a blob and its manifest
// before Prune takes the blob for abandoned.
const ClaimLifetime = time.Hour

// claims protects the blobs that a push has uploaded, or was told that it need
// not upload, until the manifest that refers to them arrives in that repository.
type claims struct {
	mu      sync.Mutex
	byBlob  map[digest.Digest]map[string]time.Time
	expired time.Time
}

func (c *claims) add(ref Ref) {
	now := time.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	if now.Sub(c.expired) > ClaimLifetime {
		c.expired = now
		maps.DeleteFunc(c.byBlob, func(d digest.Digest, _ map[string]time.Time) bool { return !c.holds(d) })
	}
	if c.byBlob == nil {
		c.byBlob = map[digest.Digest]map[string]time.Time{}
	}
	repos := c.byBlob[ref.Digest]
	if repos == nil {
		repos = map[string]time.Time{}
		c.byBlob[ref.Digest] = repos
	}
	repos[ref.Repo] = now
}

func (c *claims) settle(ref Ref) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.byBlob[ref.Digest], ref.Repo)
	if len(c.byBlob[ref.Digest]) == 0 {
		delete(c.byBlob, ref.Digest)
	}
}

// unlessClaimed runs remove if d has no claim, and lets no claim in meanwhile.
func (c *claims) unlessClaimed(d digest.Digest, remove func() error) (ran bool, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.holds(d) {
		return false, nil
	}
	return true, remove()
}

func (c *claims) holds(d digest.Digest) bool {
	repos := c.byBlob[d]
	maps.DeleteFunc(repos, func(_ string, at time.Time) bool { return time.Since(at) > ClaimLifetime })
	return len(repos) > 0
}
