package oci

import (
	"crypto/rand"
	"sync"
	"time"

	"github.com/distribution/distribution/v3/registry/api/errcode"

	"github.com/kreg-dev/kreg/internal/server/store"
)

// maxSessions bounds the uploads in progress, each of which may hold a file open.
const maxSessions = 1000

// session is an upload between and during its requests.
type session struct {
	id     string
	repo   string
	writer *store.Writer

	// Guarded by sessions.mu.
	busy bool
	// abandoned ends the session when its request does.
	abandoned bool
	expiry    *time.Timer
}

// sessions are kept in memory, so a restart ends them and clients begin again.
type sessions struct {
	idle time.Duration

	mu   sync.Mutex
	byID map[string]*session
	// causes say why uploads were abandoned, by ID, since a client reports whichever of its uploads fails first.
	causes map[string]error
	// lastActive is when an upload last had a request.
	lastActive time.Time
}

func newSessions(idle time.Duration) *sessions {
	return &sessions{idle: idle, byID: map[string]*session{}, causes: map[string]error{}}
}

// open returns a new session, taken.
func (all *sessions) open(repo string, writer *store.Writer) (*session, error) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if len(all.byID) >= maxSessions {
		return nil, codef(errcode.ErrorCodeTooManyRequests,
			"%d uploads are in progress, which is the limit; finish or cancel some, or wait %s", maxSessions, all.idle)
	}
	s := &session{id: rand.Text(), repo: repo, writer: writer, busy: true}
	s.expiry = time.AfterFunc(all.idle, func() { all.expire(s) })
	all.byID[s.id] = s
	return s, nil
}

// take gives the caller a session until it calls put or end.
func (all *sessions) take(repo, id string) (*session, error) {
	all.mu.Lock()
	defer all.mu.Unlock()
	s := all.byID[id]
	if cause := all.causes[id]; s == nil && cause != nil {
		return nil, cause
	}
	if s == nil || s.repo != repo {
		return nil, codef(errcode.ErrorCodeBlobUploadUnknown, "this upload has ended, broken off or expired; start it again")
	}
	if s.busy {
		return nil, errcode.ErrorCodeRangeInvalid.WithMessage("another request is writing to this upload")
	}
	s.busy = true
	return s, nil
}

// put gives a session back, for its next request.
func (all *sessions) put(s *session) {
	all.mu.Lock()
	s.busy = false
	abandoned := s.abandoned
	all.lastActive = time.Now()
	s.expiry.Reset(all.idle)
	all.mu.Unlock()
	if abandoned {
		all.expire(s)
	}
}

func (all *sessions) end(s *session) {
	all.mu.Lock()
	delete(all.byID, s.id)
	s.expiry.Stop()
	all.lastActive = time.Now()
	all.mu.Unlock()
	s.writer.Close()
}

func (all *sessions) expire(s *session) {
	if _, err := all.take(s.repo, s.id); err == nil {
		all.end(s)
	}
}

func (all *sessions) close() { all.abandonIf(func(*session) bool { return true }) }

// abandon ends the uploads to a repository.
func (all *sessions) abandon(repo string, cause error) {
	all.mu.Lock()
	if len(all.causes) >= maxSessions {
		clear(all.causes)
	}
	for _, s := range all.byID {
		if s.repo == repo {
			all.causes[s.id] = cause
		}
	}
	all.mu.Unlock()
	all.abandonIf(func(s *session) bool { return s.repo == repo })
}

func (all *sessions) abandonIf(match func(*session) bool) {
	var abandoned []*session
	all.mu.Lock()
	for _, s := range all.byID {
		if match(s) {
			s.abandoned = true
			abandoned = append(abandoned, s)
		}
	}
	all.mu.Unlock()
	for _, s := range abandoned {
		all.expire(s)
	}
}

// quietFor reports whether no upload has had a request for so long.
func (all *sessions) quietFor(d time.Duration) bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, s := range all.byID {
		if s.busy {
			return false
		}
	}
	return time.Since(all.lastActive) > d
}
