package client

import (
	"context"
	"net/http"
	"time"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/artifact"
	"github.com/kreg-dev/kreg/internal/image/imageref"
)

// Status describes the registry.
func (c *Client) Status(ctx context.Context) (api.Status, error) {
	return get[api.Status](ctx, c, api.StatusPath)
}

// Settings returns the settings in force, without credentials.
func (c *Client) Settings(ctx context.Context) (api.Settings, error) {
	return get[api.Settings](ctx, c, api.SettingsPath)
}

// SetSettings replaces the stored settings.
func (c *Client) SetSettings(ctx context.Context, settings api.Settings) error {
	_, err := send[struct{}](ctx, c, http.MethodPut, api.SettingsPath, settings)
	return err
}

// Pins returns the pins that are served.
func (c *Client) Pins(ctx context.Context) (api.Pins, error) {
	return get[api.Pins](ctx, c, api.PinsPath)
}

// SetPins replaces the pins that are served.
func (c *Client) SetPins(ctx context.Context, pins api.Pins) error {
	_, err := send[struct{}](ctx, c, http.MethodPut, api.PinsPath, pins)
	return err
}

// Images lists what is stored, sorted by name.
func (c *Client) Images(ctx context.Context) ([]api.Image, error) {
	return get[[]api.Image](ctx, c, api.ImagesPath)
}

// SetNames sets all of names, or none.
func (c *Client) SetNames(ctx context.Context, names []api.Name) error {
	var tags []string
	for _, name := range names {
		// A pin moves a tag only when a kreg.lock is handed over, and no node has a file's.
		if name.Origin != api.Pinned && !artifact.IsReserved(name.Name) {
			tags = append(tags, name.Name)
		}
	}
	c.beforeMove(parseNames(tags)...)
	_, err := send[struct{}](ctx, c, http.MethodPost, api.NamesPath, names)
	return err
}

// Pulls returns the record of what was pulled since the last ResetPulls.
func (c *Client) Pulls(ctx context.Context) ([]api.Pull, error) {
	return get[[]api.Pull](ctx, c, api.PullsPath)
}

// AddPulls records pulls that did not pass through the registry.
func (c *Client) AddPulls(ctx context.Context, pulls []api.Pull) error {
	_, err := send[struct{}](ctx, c, http.MethodPost, api.PullsPath, pulls)
	return err
}

// ResetPulls empties the record.
func (c *Client) ResetPulls(ctx context.Context) error {
	_, err := call[struct{}](ctx, c, http.MethodDelete, api.PullsPath, nil)
	return err
}

// HandOver gives the registry a project's pins and settings.
func (c *Client) HandOver(ctx context.Context, handover api.Handover) error {
	_, err := send[struct{}](ctx, c, http.MethodPut, api.ProjectPath, handover)
	return err
}

// Record returns all that is recorded of the project.
func (c *Client) Record(ctx context.Context) (api.Record, error) {
	return get[api.Record](ctx, c, api.RecordPath)
}

// Reset starts the project's record again.
func (c *Client) Reset(ctx context.Context, reset api.Reset) error {
	_, err := send[struct{}](ctx, c, http.MethodPost, api.ResetsPath, reset)
	return err
}

// Remove removes names, and says what each resolves to now.
func (c *Client) Remove(ctx context.Context, removal api.Removal) ([]api.Removed, error) {
	c.beforeMove(parseNames(removal.Names)...)
	removed, err := send[[]api.Removed](ctx, c, http.MethodPost, api.RemovalsPath, removal)
	if err != nil {
		return nil, err
	}
	// Only the daemon knows which tags a digest had, and which are stand-ins.
	names := make([]string, len(removed))
	for i, gone := range removed {
		names[i] = gone.Name.Name
	}
	c.beforeMove(parseNames(names)...)
	return removed, nil
}

// Prune frees what no name refers to.
func (c *Client) Prune(ctx context.Context, prune api.Prune) (api.Pruned, error) {
	return send[api.Pruned](ctx, c, http.MethodPost, api.PrunePath, prune)
}

// AwaitFills returns when the registry is downloading nothing. It completes
// images in the background after a node has pulled part of them, so whatever
// needs whole images waits for that first. waiting is called once if it must wait.
func (c *Client) AwaitFills(ctx context.Context, waiting func()) error {
	for first := true; ; first = false {
		status, err := c.Status(ctx)
		if err != nil {
			return err
		}
		if status.Filling == 0 {
			return nil
		}
		if first {
			waiting()
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// parseNames skips what is not a name, since the daemon says what is wrong with it.
func parseNames(names []string) []imageref.Ref {
	var refs []imageref.Ref
	for _, name := range names {
		if ref, err := imageref.FromString(name); err == nil {
			refs = append(refs, ref)
		}
	}
	return refs
}
