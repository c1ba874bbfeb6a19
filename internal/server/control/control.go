// Package control serves /kreg/v1, which gives what the OCI API lacks: settings
// and pins, the list of images, clean-up and the record of pulls.
package control

import (
	"context"
	"crypto/rand"
	"errors"

	"github.com/sirupsen/logrus"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/base/version"
	"github.com/kreg-dev/kreg/internal/server/cache"
	"github.com/kreg-dev/kreg/internal/server/files"
	"github.com/kreg-dev/kreg/internal/server/gateway"
	"github.com/kreg-dev/kreg/internal/server/projects"
	"github.com/kreg-dev/kreg/internal/server/record"
	"github.com/kreg-dev/kreg/internal/server/store"
)

const idFile = "id.json"

// Options are the parts of the daemon that a Control works on.
type Options struct {
	Store    *store.Store
	Cache    *cache.Cache
	Recorder *record.Recorder
	Projects *projects.Set
	Files    *files.Files
	Gateway  *gateway.Gateway
	Log      logrus.FieldLogger
}

// Control is safe for concurrent use.
type Control struct {
	store    *store.Store
	cache    *cache.Cache
	recorder *record.Recorder
	projects *projects.Set
	files    *files.Files
	gateway  *gateway.Gateway
	log      logrus.FieldLogger
	id       string
}

// New gives the data directory an ID, unless it has one.
func New(opts Options) (*Control, error) {
	c := &Control{
		store:    opts.Store,
		cache:    opts.Cache,
		recorder: opts.Recorder,
		projects: opts.Projects,
		files:    opts.Files,
		gateway:  opts.Gateway,
		log:      opts.Log,
	}
	if err := c.loadID(); err != nil {
		return nil, err
	}
	return c, nil
}

func (c *Control) loadID() error {
	id, err := store.ReadState[string](c.store, idFile)
	if errors.Is(err, store.ErrDamagedState) {
		c.log.Warnf("%v; the registry gets a new ID", err)
	} else if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	if id != "" {
		c.id = id
		return nil
	}
	c.id = rand.Text()
	return c.SaveID()
}

// SaveID writes the registry's ID to the data directory.
func (c *Control) SaveID() error { return store.WriteState(c.store, idFile, c.id) }

// Call is a request to a route.
type Call struct {
	Project projects.Project
	// warnings go back with the answer.
	warnings []string
}

// Status describes the registry.
func (c *Control) Status(ctx context.Context, call *Call) (api.Status, error) {
	free, err := c.store.FreeBytes()
	if err != nil {
		return api.Status{}, err
	}
	standIns, err := c.store.StandIns(ctx)
	if err != nil {
		return api.Status{}, err
	}
	status := api.Status{
		Version:   version.String(),
		ID:        c.id,
		Offline:   call.Project.Network == nil,
		Project:   call.Project.Folder(),
		Pins:      len(call.Project.Pins.Names()),
		StandIns:  make([]string, len(standIns)),
		Filling:   c.cache.Filling(),
		FreeBytes: free,
	}
	for i, name := range standIns {
		status.StandIns[i] = name.String()
	}
	if call.Project.Named {
		status.Handover = new(c.projects.HandoverStatus(call.Project.Dir))
	}
	return status, nil
}

func (c *Control) settings(_ context.Context, call *Call) (api.Settings, error) {
	call.warnings = c.projects.Warnings()
	return c.projects.Settings(call.Project.Dir), nil
}

func (c *Control) setSettings(_ context.Context, call *Call, settings api.Settings) error {
	return c.projects.SetSettings(call.Project.Dir, settings)
}

func (c *Control) pins(_ context.Context, call *Call) (api.Pins, error) {
	return c.projects.Pins(call.Project.Dir), nil
}

func (c *Control) setPins(_ context.Context, _ *Call, pins api.Pins) error {
	return c.projects.SetPins(pins)
}

func (c *Control) handOver(_ context.Context, call *Call, handover api.Handover) error {
	err := c.projects.HandOver(handover)
	call.warnings = c.projects.Warnings()
	return err
}
