package kindcfg

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/kreg-dev/kreg/containerd"
	"github.com/kreg-dev/kreg/internal/cluster/criconfig"
)

func (c *Config) patchContainerd() error {
	patches := sequence(c.document.Content[0], "containerdConfigPatches")
	var kept []*yaml.Node
	var problems []error
	for _, patch := range patches.Content {
		text := resolve(patch).Value
		edit, err := criconfig.ConvertPatch(text)
		if err != nil {
			problems = append(problems, fmt.Errorf("line %d: containerdConfigPatches: %w", patch.Line, err))
			continue
		}
		c.legacy = criconfig.Merge(c.legacy, edit.Legacy)
		c.dirs = append(c.dirs, edit.Dirs...)
		switch {
		case edit.TOML == text:
			kept = append(kept, patch)
		case edit.TOML != "":
			patch.Kind, patch.Alias, patch.Style, patch.Value = yaml.ScalarNode, nil, yaml.LiteralStyle, edit.TOML
			kept = append(kept, patch)
		}
	}
	// kreg's patch goes first, so that a config_path of the user's wins and its
	// files are still there to be found when the node is wired.
	if !slices.ContainsFunc(kept, func(n *yaml.Node) bool { return n.Value == containerd.ConfigPatch }) {
		kept = slices.Insert(kept, 0, &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.LiteralStyle, Value: containerd.ConfigPatch})
	}
	patches.Content, patches.Style = kept, 0

	for _, patch := range lookupSequence(c.document.Content[0], "containerdConfigPatchesJSON6902") {
		if strings.Contains(resolve(patch).Value, "/registry/mirrors") {
			problems = append(problems, fmt.Errorf("line %d: a JSON patch of registry.mirrors cannot be converted to hosts.toml: write it as TOML under containerdConfigPatches", patch.Line))
		}
	}
	return errors.Join(problems...)
}
