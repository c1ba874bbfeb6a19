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
	pushes      map[string]push
	lastCleanup time.Time
}

type push struct {
	expiry time.Time
	// failed says that the disk was full.
	failed bool
}

func newClaims() *claims {
	return &claims{expiries: map[digest.Digest]map[string]time.Time{}, pushes: map[string]push{}}
}

// BeginUpload tells Prune that a push to repo is in progress.
func (s *Store) BeginUpload(repo string) {
	s.blobClaims.continuePush(repo, false)
	s.childClaims.continuePush(repo, false)
}

// AbandonPush tells the next Prune to spare nothing of a push to repo, which has
// filled the disk. That holds unless a tag of repo is pushed first.
func (s *Store) AbandonPush(repo string) {
	s.blobClaims.continuePush(repo, true)
	s.childClaims.continuePush(repo, true)
}

func (c *claims) add(ref Ref, lifetime time.Duration) {
	now := time.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.dropExpired(now)
	repos := c.expiries[ref.Digest]
	if repos == nil {
		repos = map[string]time.Time{}
		c.expiries[ref.Digest] = repos
	}
	if expiry := now.Add(lifetime); expiry.After(repos[ref.Repo]) {
		repos[ref.Repo] = expiry
	}
}

func (c *claims) dropExpired(now time.Time) {
	if now.Sub(c.lastCleanup) < askLifetime {
		return
	}
	c.lastCleanup = now
	maps.DeleteFunc(c.pushes, func(_ string, p push) bool { return now.After(p.expiry) })
	maps.DeleteFunc(c.expiries, func(d digest.Digest, _ map[string]time.Time) bool { return len(c.claimants(d)) == 0 })
}

// continuePush keeps an earlier failure, since a client's other uploads go on for a moment after one.
func (c *claims) continuePush(repo string, failed bool) {
	now := time.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.dropExpired(now)
	c.pushes[repo] = push{expiry: now.Add(pushLifetime), failed: failed || c.pushes[repo].failed}
}

func (c *claims) endPush(repo string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.pushes, repo)
}

// endFailedPushes ends all claims of the repositories whose push has failed.
func (c *claims) endFailedPushes() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, repos := range c.expiries {
		maps.DeleteFunc(repos, func(repo string, _ time.Time) bool { return c.pushes[repo].failed })
	}
	maps.DeleteFunc(c.pushes, func(_ string, p push) bool { return p.failed })
}

// end ends repo's claims on digests.
func (c *claims) end(repo string, digests ...digest.Digest) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, d := range digests {
		delete(c.expiries[d], repo)
		if len(c.expiries[d]) == 0 {
			delete(c.expiries, d)
		}
	}
}

func (c *claims) has(ref Ref) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, ok := c.claimants(ref.Digest)[ref.Repo]
	return ok
}

// unlessClaimed runs remove if d has no claim, and lets no claim in meanwhile.
func (c *claims) unlessClaimed(d digest.Digest, remove func(digest.Digest) error) (ran bool, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.claimants(d)) > 0 {
		return false, nil
	}
	return true, remove(d)
}

// claimants returns the repositories whose claim on d has not run out.
func (c *claims) claimants(d digest.Digest) map[string]time.Time {
	repos := c.expiries[d]
	maps.DeleteFunc(repos, func(repo string, expiry time.Time) bool {
		return time.Since(expiry) > 0 && time.Since(c.pushes[repo].expiry) > 0
	})
	return repos
}
