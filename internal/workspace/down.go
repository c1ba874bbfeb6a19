package workspace

import (
	"context"
)

// Down stops the daemon, and reports whether it ran. With purge it also deletes
// the images and settings, unless they are in a folder of the user's.
func (w *Workspace) Down(ctx context.Context, purge bool) (found bool, err error) {
	daemon, err := w.launcher()
	if err != nil {
		return false, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.session = nil
	return daemon.Down(ctx, purge)
}
