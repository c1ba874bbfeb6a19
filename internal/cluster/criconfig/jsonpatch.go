package criconfig

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

var errLegacyJSON = errors.New("a JSON patch of registry.mirrors or of a registry's tls cannot be converted " +
	"to hosts.toml: write it as TOML under containerdConfigPatches")

// Effect is what a JSON patch does to config_path.
type Effect struct {
	// Dirs are the directories that it sets.
	Dirs []string
	// DropsPath is set if it leaves none, or one that cannot be told.
	DropsPath bool
}

type operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	From  string `json:"from"`
	Value any    `json:"value"`
}

// InspectJSONPatch works out what an RFC 6902 patch of config.toml does to the
// registry table. It refuses one with settings that cannot stand beside config_path.
func InspectJSONPatch(patch string) (Effect, error) {
	var operations []operation
	if err := json.Unmarshal([]byte(patch), &operations); err != nil {
		return Effect{}, fmt.Errorf(`%w; write a JSON list such as [{"op": "remove", "path": "/debug"}]`, err)
	}
	var effect Effect
	for _, op := range operations {
		if err := effect.apply(op); err != nil {
			return Effect{}, err
		}
	}
	return effect, nil
}

func (e *Effect) apply(op operation) error {
	if op.Op == "test" {
		return nil
	}
	if op.Op == "move" && coversPath(keysOf(op.From)) {
		*e = Effect{DropsPath: true}
	}
	keys := keysOf(op.Path)
	written := nest(keys, op.Value)
	var dirs []string
	for _, plugin := range []string{criPlugin, imagesPlugin} {
		registry := lookup(written, "plugins", plugin, "registry")
		if op.Op != "remove" && hasLegacy(registry) {
			return errLegacyJSON
		}
		if path, _ := registry["config_path"].(string); path != "" {
			dirs = append(dirs, strings.Split(path, ":")...)
		}
	}
	if coversPath(keys) {
		*e = Effect{Dirs: dirs, DropsPath: len(dirs) == 0}
	}
	return nil
}

// keysOf splits a JSON pointer. No key that matters here needs an escape.
func keysOf(pointer string) []string { return strings.Split(pointer, "/")[1:] }

// coversPath reports whether keys lead to config_path, or to a table that holds it.
func coversPath(keys []string) bool {
	for _, plugin := range []string{criPlugin, imagesPlugin} {
		path := []string{"plugins", plugin, "registry", "config_path"}
		if len(keys) <= len(path) && slices.Equal(keys, path[:len(keys)]) {
			return true
		}
	}
	return false
}

// nest returns a config that holds only value, at keys.
func nest(keys []string, value any) table {
	for _, key := range slices.Backward(keys) {
		value = table{key: value}
	}
	root, _ := value.(table)
	return root
}

func hasLegacy(registry table) bool {
	if _, ok := registry["mirrors"]; ok {
		return true
	}
	for host := range lookup(registry, "configs") {
		if _, ok := lookup(registry, "configs", host)["tls"]; ok {
			return true
		}
	}
	return false
}
