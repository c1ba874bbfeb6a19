package testkreg

import (
	"testing"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/client"
)

// With runs an empty registry that has these settings, as `kreg up` leaves them.
func With(t testing.TB, settings api.Settings) *client.Client {
	t.Helper()
	c := Start(t, nil).Client
	if err := c.SetSettings(t.Context(), settings); err != nil {
		t.Fatal(err)
	}
	return c
}
