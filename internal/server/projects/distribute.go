package projects

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kreg-dev/kreg/internal/api"
)

// A client reads the settings of all layers as one, changes them and sends them
// back. This file returns each to the layer that it came from.

// checkOverlay refuses settings that contradict the overlay.
func checkOverlay(sent, overlay api.Settings) error {
	if overlay.Offline && !sent.Offline {
		return overlayConflict("--offline")
	}
	for host, fixed := range overlay.Upstreams {
		if u, ok := sent.Upstreams[host]; ok && u.URL != fixed.URL {
			return overlayConflict("its own address for " + host)
		}
	}
	if overlay.Parent != nil && sent.Parent != nil && sent.Parent.URL != overlay.Parent.URL {
		return overlayConflict("its own parent")
	}
	return nil
}

func overlayConflict(what string) error {
	return ConflictError{fmt.Errorf("`kreg serve` was started with %s; restart it to change that", what)}
}

// withoutOverlay puts what is stored in place of what was read from the overlay, unless that was given a login.
func withoutOverlay(sent, overlay, stored api.Settings) api.Settings {
	if overlay.Offline {
		sent.Offline = stored.Offline
	}
	sent.Upstreams = copyOf(sent.Upstreams)
	for host := range overlay.Upstreams {
		if hasLogin(sent.Upstreams[host]) {
			continue
		}
		delete(sent.Upstreams, host)
		if old, ok := stored.Upstreams[host]; ok {
			sent.Upstreams[host] = old
		}
	}
	if overlay.Parent != nil && !hasLogin(parentOf(sent)) {
		sent.Parent = stored.Parent
	}
	sent.Direct = without(sent.Direct, without(overlay.Direct, stored.Direct))
	sent.AllowedHosts = without(sent.AllowedHosts, without(overlay.AllowedHosts, stored.AllowedHosts))
	sent.CAs = strings.TrimPrefix(sent.CAs, overlay.CAs)
	return sent
}

// distribute stores the daemon's part of sent for the daemon, and the rest for a project.
func (s *state) distribute(dir string, sent api.Settings) {
	oldDaemon, oldOwn, oldBase := s.daemon, s.settings[dir], s.settings[api.NoProject]
	s.daemon = keepLogins(daemonPart(sent), oldDaemon)

	own := sent
	own.Upstreams = copyOf(sent.Upstreams)
	for host := range layer(s.daemon, oldDaemon).Upstreams {
		u, isSent := sent.Upstreams[host]
		_, isOverridden := s.daemon.Upstreams[host]
		if isSent && !isOverridden && !isUnchanged(u, oldDaemon.Upstreams[host]) {
			continue // the project's own, in place of an override that has ended
		}
		// The client could not see what the override hides.
		delete(own.Upstreams, host)
		if hidden, ok := oldOwn.Upstreams[host]; ok && (isSent || dir != api.NoProject) {
			own.Upstreams[host] = hidden
		}
	}
	if dir != api.NoProject {
		base := stillSent(oldBase, sent)
		own = withoutBase(own, base, oldOwn)
		s.setSettings(api.NoProject, base)
	}
	s.setSettings(dir, keepLogins(own, oldOwn))
}

// stillSent returns the settings of no project, less those that sent leaves out.
func stillSent(base, sent api.Settings) api.Settings {
	base.Upstreams = copyOf(base.Upstreams)
	for host := range base.Upstreams {
		if _, ok := sent.Upstreams[host]; !ok {
			delete(base.Upstreams, host)
		}
	}
	if sent.Parent == nil {
		base.Parent = nil
	}
	base.Direct = slices.DeleteFunc(slices.Clone(base.Direct), func(host string) bool {
		return !slices.Contains(sent.Direct, host)
	})
	if !strings.Contains(sent.CAs, base.CAs) {
		base.CAs = ""
	}
	return base
}

// withoutBase takes out of a project's settings what was read from those of no project.
func withoutBase(own, base, oldOwn api.Settings) api.Settings {
	own.Upstreams = copyOf(own.Upstreams)
	for host, inherited := range base.Upstreams {
		_, wasOwn := oldOwn.Upstreams[host]
		if !wasOwn && isUnchanged(own.Upstreams[host], inherited) {
			delete(own.Upstreams, host)
		}
	}
	if oldOwn.Parent == nil && isUnchanged(parentOf(own), parentOf(base)) {
		own.Parent = nil
	}
	own.Direct = without(own.Direct, without(base.Direct, oldOwn.Direct))
	own.CAs = strings.Replace(own.CAs, base.CAs, "", 1)
	return own
}

// isUnchanged reports whether sent is stored as a client reads it, with no login.
func isUnchanged(sent, stored api.Upstream) bool {
	return sent.URL == stored.URL && sent.Credentials == nil
}
