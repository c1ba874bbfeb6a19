package deploy

import (
	"os"
	"path/filepath"
	"slices"

	"sigs.k8s.io/yaml"

	"github.com/kreg-dev/kreg/internal/host/program"
)

// kustomization has the fields of such a file whose entries may be URLs.
type kustomization struct {
	Resources             []string `json:"resources"`
	Bases                 []string `json:"bases"`
	Components            []string `json:"components"`
	CRDs                  []string `json:"crds"`
	Configurations        []string `json:"configurations"`
	Generators            []string `json:"generators"`
	Transformers          []string `json:"transformers"`
	PatchesStrategicMerge []string `json:"patchesStrategicMerge"`
	Patches               []struct {
		Path string `json:"path"`
	} `json:"patches"`
}

// remoteBase returns something that building the kustomization at location
// downloads, or "" if all of it is on disk. seen holds the folders read so far.
func remoteBase(location string, seen map[string]bool) string {
	if program.MayDownload(location) {
		return location
	}
	if seen[location] {
		return ""
	}
	seen[location] = true
	for _, entry := range kustomizationEntries(location) {
		local := filepath.Join(location, entry)
		if _, err := os.Stat(local); err == nil {
			entry = local
		}
		if remote := remoteBase(entry, seen); remote != "" {
			return remote
		}
	}
	return ""
}

// kustomizationEntries leaves it to kustomize to say what is wrong with a folder.
func kustomizationEntries(dir string) []string {
	var k kustomization
	for _, name := range []string{"kustomization.yaml", "kustomization.yml", "Kustomization"} {
		if content, err := os.ReadFile(filepath.Join(dir, name)); err == nil {
			_ = yaml.Unmarshal(content, &k)
			break
		}
	}
	entries := slices.Concat(k.Resources, k.Bases, k.Components, k.CRDs,
		k.Configurations, k.Generators, k.Transformers, k.PatchesStrategicMerge)
	for _, patch := range k.Patches {
		entries = append(entries, patch.Path)
	}
	return entries
}
