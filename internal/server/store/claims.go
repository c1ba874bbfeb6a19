package store

import (
	"maps"
	"sync"
	"time"

	"github.com/opencontainers/go-digest"
)

const (
	// pushLifetime is how long a push may take before Prune takes it for abandoned.
	pushLifetime = time.Hour
	// askLifetime is how long a client may take between asking for content and beginning to upload.
	askLifetime = time.Minute
)

// claims protects the content that a push has uploaded, or was told that it need
// not upload, until the manifest that refers to it arrives in that repository.
type claims struct {
	mu sync.Mutex
	// expiries holds, for each digest, when each repository's claim runs out.
	expiries map[digest.Digest]map[string]time.Time
	// pushes holds the repositories with an upload since their last tag.
	// No claim of theirs runs out before they do.
	pushes map[string]time.Time
	tidied time.Time
}

func newClaims() *claims {
	return &claims{expiries: map[digest.Digest]map[string]time.Time{}, pushes: map[string]time.Time{}}
}

func (c *claims) add(ref Ref, lifetime time.Duration) {
	now := time.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tidy(now)
	repos := c.expiries[ref.Digest]
	if repos == nil {
		repos = map[string]time.Time{}
		c.expiries[ref.Digest] = repos
	}
	if expiry := now.Add(lifetime); expiry.After(repos[ref.Repo]) {
		repos[ref.Repo] = expiry
	}
}

func (c *claims) tidy(now time.Time) {
	if now.Sub(c.tidied) < askLifetime {
		return
	}
	c.tidied = now
	maps.DeleteFunc(c.pushes, func(_ string, expiry time.Time) bool { return now.After(expiry) })
	maps.DeleteFunc(c.expiries, func(d digest.Digest, _ map[string]time.Time) bool { return len(c.holders(d)) == 0 })
}

// BeginUpload tells Prune that a push to repo is in progress.
func (s *Store) BeginUpload(repo string) {
	s.claims.beginPush(repo)
	s.children.beginPush(repo)
}

func (c *claims) beginPush(repo string) {
	now := time.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tidy(now)
	c.pushes[repo] = now.Add(pushLifetime)
}

// settle ends repo's claims on digests.
func (c *claims) settle(repo string, digests ...digest.Digest) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, d := range digests {
		if delete(c.expiries[d], repo); len(c.expiries[d]) == 0 {
			delete(c.expiries, d)
		}
	}
}

func (c *claims) endPush(repo string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.pushes, repo)
}

func (c *claims) has(ref Ref) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, ok := c.holders(ref.Digest)[ref.Repo]
	return ok
}

// unlessClaimed runs remove if d has no claim, and lets no claim in meanwhile.
func (c *claims) unlessClaimed(d digest.Digest, remove func() error) (ran bool, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.holders(d)) > 0 {
		return false, nil
	}
	return true, remove()
}

func (c *claims) holders(d digest.Digest) map[string]time.Time {
	repos := c.expiries[d]
	maps.DeleteFunc(repos, func(repo string, expiry time.Time) bool {
		return time.Since(expiry) > 0 && time.Since(c.pushes[repo]) > 0
	})
	return repos
}
