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
	config, err := newConfig(patch)
	if err != nil {
		return Edit{}, err
	}
	return config.result()
}

// Configure is like [ConvertPatch] for a node's whole config.toml, and also
// sets config_path to [containerd.HostsDir].
func Configure(text string) (Edit, error) {
	config, err := newConfig(text)
	if err != nil {
		return Edit{}, err
	}
	if err := config.setConfigPath(); err != nil {
		return Edit{}, err
	}
	return config.result()
}

// config is a config.toml, or a patch of one, that is being edited.
type config struct {
	root    table
	edit    Edit
	changed bool
}

// newConfig reads text, and takes its legacy settings out.
func newConfig(text string) (*config, error) {
	c := &config{root: table{}, edit: Edit{TOML: text}}
	err := toml.Unmarshal([]byte(text), &c.root)
	if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := syntax.Position()
		return nil, fmt.Errorf("line %d of the TOML: %w", line, err)
	}
	if err != nil {
		return nil, err
	}
	for _, plugin := range []string{criPlugin, imagesPlugin} {
		registry := lookup(c.root, "plugins", plugin, "registry")
		if path, _ := registry["config_path"].(string); path != "" {
			c.edit.Dirs = append(c.edit.Dirs, strings.Split(path, ":")...)
		}
		taken, err := takeLegacy(registry, &c.edit.Legacy)
		if err != nil {
			return nil, err
		}
		if taken {
			c.changed = true
			pruneEmpty(c.root, "plugins", plugin, "registry")
		}
	}
	return c, nil
}

func (c *config) setConfigPath() error {
	version, _ := c.root["version"].(int64)
	if version < 2 {
		return errors.New("only config version 2 and later are supported, and this file is older")
	}
	plugin := imagesPlugin
	if version == 2 {
		plugin = criPlugin
	}
	registry := ensure(c.root, "plugins", plugin, "registry")
	if registry["config_path"] != containerd.HostsDir {
		registry["config_path"] = containerd.HostsDir
		c.changed = true
	}
	return nil
}

func (c *config) result() (Edit, error) {
	if !c.changed {
		return c.edit, nil
	}
	text, err := toml.Marshal(c.root)
	if err != nil {
		return Edit{}, err
	}
	c.edit.TOML = string(text)
	return c.edit, nil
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
