// Package control owns what the OCI API lacks: the daemon's settings and pins,
// the list of images, clean-up and the record of pulls, as methods and as the
// routes of /kreg/v1.
package control

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/sirupsen/logrus"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/base/version"
	"github.com/kreg-dev/kreg/internal/server/cache"
	"github.com/kreg-dev/kreg/internal/server/record"
	"github.com/kreg-dev/kreg/internal/server/store"
)

// Control is safe for concurrent use.
type Control struct {
	store  *store.Store
	cache  *cache.Cache
	record *record.Record
	log    logrus.FieldLogger

	id      string
	overlay api.Settings
	inForce atomic.Pointer[api.Settings]

	mu       sync.Mutex
	stored   api.Settings
	projects projects
}

// New reads the stored settings and pins, and gives them to the cache. overlay
// wins over the stored settings, and is never stored itself.
func New(s *store.Store, ca *cache.Cache, r *record.Record, log logrus.FieldLogger, overlay api.Settings) (*Control, error) {
	c := &Control{store: s, cache: ca, record: r, log: log}
	var err error
	if c.overlay, err = normalize(overlay); err != nil {
		return nil, err
	}
	if err := s.ReadState(idFile, &c.id); err != nil {
		return nil, err
	}
	if c.id == "" {
		c.id = rand.Text()
		if err := s.WriteState(idFile, c.id); err != nil {
			return nil, err
		}
	}
	if err := c.loadPins(); err != nil {
		return nil, err
	}
	return c, c.loadSettings()
}

const idFile = "id.json"

// Status describes the registry.
func (c *Control) Status(ctx context.Context) (api.Status, error) {
	standIns, err := c.store.StandIns(ctx)
	if err != nil {
		return api.Status{}, err
	}
	free, err := c.store.FreeBytes()
	if err != nil {
		return api.Status{}, err
	}
	pins, _ := c.Pins(ctx)
	status := api.Status{
		Version:   version.String(),
		ID:        c.id,
		Offline:   c.inForce.Load().Offline,
		Project:   pins.Project,
		Pins:      len(pins.Images),
		StandIns:  make([]string, len(standIns)),
		Filling:   c.cache.Filling(),
		FreeBytes: free,
	}
	for i, name := range standIns {
		status.StandIns[i] = name.String()
	}
	return status, nil
}

// refusal is an error that blames the request.
type refusal struct {
	status int
	error
}

func invalidf(format string, args ...any) error {
	return refusal{http.StatusBadRequest, fmt.Errorf(format, args...)}
}

// parseName reads a name and, unless it is empty, the digest that came beside it.
func parseName(text, digest string) (store.Name, error) {
	name, err := store.ParseName(text)
	if err == nil && digest != "" {
		name.Digest, err = store.ParseDigest(digest)
	}
	if err != nil {
		return store.Name{}, invalidf("%.300q: %w", text, err)
	}
	return name, nil
}
