package kindcfg

import (
	"errors"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/kreg-dev/kreg/containerd"
	"github.com/kreg-dev/kreg/internal/base/yamlfile"
	"github.com/kreg-dev/kreg/internal/cluster/criconfig"
)

// patchContainerd reports every patch that it cannot convert.
func (c *Config) patchContainerd() error {
	patches := sequence(c.document.Content[0], "containerdConfigPatches")
	var kept []*yaml.Node
	var problems []error
	for _, patch := range patches.Content {
		keep, err := c.convert(patch)
		if err != nil {
			problems = append(problems, fmt.Errorf("line %d: containerdConfigPatches: %w", patch.Line, err))
		}
		if keep {
			kept = append(kept, patch)
		}
	}
	// kreg's patch goes first, so that a config_path of the user's wins and its
	// files are still there to be found when the node is wired.
	if !slices.ContainsFunc(kept, func(n *yaml.Node) bool { return n.Value == containerd.ConfigPatch }) {
		ours := &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.LiteralStyle, Value: containerd.ConfigPatch}
		kept = slices.Insert(kept, 0, ours)
	}
	patches.Content = kept
	patches.Style = 0
	problems = append(problems, c.checkJSONPatches()...)
	return errors.Join(problems...)
}

// convert moves a patch's legacy settings into c, and reports whether anything is
// left of the patch.
func (c *Config) convert(patch *yaml.Node) (keep bool, err error) {
	text := yamlfile.Resolve(patch).Value
	edit, err := criconfig.ConvertPatch(text)
	if err != nil {
		return false, err
	}
	c.legacy = criconfig.Merge(c.legacy, edit.Legacy)
	c.dirs = append(c.dirs, edit.Dirs...)
	if edit.TOML == text {
		return true, nil
	}
	if edit.TOML == "" {
		return false, nil
	}
	patch.Kind = yaml.ScalarNode
	patch.Alias = nil
	patch.Style = yaml.LiteralStyle
	patch.Value = edit.TOML
	return true, nil
}

// checkJSONPatches notes what the patches that kind applies after kreg's do to the registry table.
func (c *Config) checkJSONPatches() []error {
	var problems []error
	for _, patch := range lookupSequence(c.document.Content[0], "containerdConfigPatchesJSON6902") {
		effect, err := criconfig.InspectJSONPatch(yamlfile.Resolve(patch).Value)
		if err != nil {
			problems = append(problems, fmt.Errorf("line %d: containerdConfigPatchesJSON6902: %w", patch.Line, err))
		}
		c.dirs = append(c.dirs, effect.Dirs...)
		if effect.DropsPath {
			c.pathDroppedAt = patch.Line
		}
	}
	return problems
}
