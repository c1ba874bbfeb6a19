// Package criconfig edits the registry table of containerd's config.toml and of
// patches to it. It only turns text into text, and touches no node.
package criconfig

import (
	"errors"
	"fmt"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/kreg-dev/kreg/containerd"
)

// The plugin that owns the registry table, up to config version 2 and after it.
const (
	criPlugin    = "io.containerd.grpc.v1.cri"
	imagesPlugin = "io.containerd.cri.v1.images"
)

// table is TOML of which only a few keys are known. The rest must survive.
type table = map[string]any

// Edit is the result of changing a config.toml or a patch of one.
type Edit struct {
	// TOML is the new text. It is the old text itself when nothing changed.
	TOML string
	// Legacy holds the settings that were taken out, for [containerd.Wiring].
	Legacy containerd.Legacy
	// Dirs are the directories that config_path named before the edit.
	Dirs []string
}

// ConvertPatch takes the settings that containerd refuses beside config_path
// out of a config patch. TOML is empty when nothing else is left of the patch.
func ConvertPatch(patch string) (Edit, error) {
	return edit(patch, func(table) (bool, error) { return false, nil })
}

// Configure is like [ConvertPatch] for a node's whole config.toml, and also
// sets config_path to [containerd.HostsDir].
func Configure(config string) (Edit, error) {
	return edit(config, func(root table) (bool, error) {
		plugin := criPlugin
		switch version, _ := root["version"].(int64); {
		case version < 2:
			return false, errors.New("only config version 2 and later are supported, and this file is older")
		case version > 2:
			plugin = imagesPlugin
		}
		registry := ensure(root, "plugins", plugin, "registry")
		changed := registry["config_path"] != containerd.HostsDir
		registry["config_path"] = containerd.HostsDir
		return changed, nil
	})
}

func edit(text string, more func(root table) (changed bool, err error)) (Edit, error) {
	root := table{}
	if err := toml.Unmarshal([]byte(text), &root); err != nil {
		var syntax *toml.DecodeError
		if errors.As(err, &syntax) {
			line, _ := syntax.Position()
			return Edit{}, fmt.Errorf("line %d of the TOML: %w", line, err)
		}
		return Edit{}, err
	}
	result := Edit{TOML: text}
	converted := false
	for _, plugin := range []string{criPlugin, imagesPlugin} {
		registry := lookup(root, "plugins", plugin, "registry")
		if path, _ := registry["config_path"].(string); path != "" {
			result.Dirs = append(result.Dirs, strings.Split(path, ":")...)
		}
		taken, err := takeLegacy(registry, &result.Legacy)
		if err != nil {
			return Edit{}, err
		}
		if taken {
			converted = true
			pruneEmpty(root, "plugins", plugin, "registry")
		}
	}
	changed, err := more(root)
	if err != nil {
		return Edit{}, err
	}
	if converted || changed {
		out, err := toml.Marshal(root)
		if err != nil {
			return Edit{}, err
		}
		result.TOML = string(out)
	}
	return result, nil
}

// lookup returns the table at path, or nil.
func lookup(t table, path ...string) table {
	for _, key := range path {
		t, _ = t[key].(table)
	}
	return t
}

// ensure returns the table at path, making it if need be.
func ensure(t table, path ...string) table {
	for _, key := range path {
		if lookup(t, key) == nil {
			t[key] = table{}
		}
		t = lookup(t, key)
	}
	return t
}

// pruneEmpty removes the tables along path that hold nothing.
func pruneEmpty(t table, path ...string) {
	if len(path) == 0 {
		return
	}
	if child := lookup(t, path[0]); child != nil {
		pruneEmpty(child, path[1:]...)
		if len(child) == 0 {
			delete(t, path[0])
		}
	}
}
