package kustomize

import (
	"os"
	"path/filepath"
	"slices"

	"sigs.k8s.io/yaml"

	"github.com/kreg-dev/kreg/internal/base/text"
)

// Inputs returns location, and the files, folders and URLs that building it reads.
func Inputs(location string) []string {
	inputs := []string{location}
	for i := 0; i < len(inputs); i++ {
		dir := inputs[i]
		for _, entry := range read(dir).entries() {
			local := filepath.Join(dir, entry)
			if _, err := os.Stat(local); err == nil {
				entry = local
			}
			if !slices.Contains(inputs, entry) {
				inputs = append(inputs, entry)
			}
		}
	}
	return inputs
}

// Patches returns the text of the patches that the kustomization in dir applies itself.
func Patches(dir string) []string {
	k := read(dir)
	var texts []string
	for _, entry := range k.patchEntries() {
		content, err := os.ReadFile(filepath.Join(dir, entry))
		if err != nil {
			content = []byte(entry) // patchesStrategicMerge takes a patch in place of its path.
		}
		texts = append(texts, string(text.Decode(content)))
	}
	for _, p := range slices.Concat(k.Patches, k.PatchesJSON6902) {
		texts = append(texts, p.Patch)
	}
	return texts
}

// kustomization has the fields of such a file that name other files.
type kustomization struct {
	Resources             []string `json:"resources"`
	Bases                 []string `json:"bases"`
	Components            []string `json:"components"`
	CRDs                  []string `json:"crds"`
	Configurations        []string `json:"configurations"`
	Generators            []string `json:"generators"`
	Transformers          []string `json:"transformers"`
	PatchesStrategicMerge []string `json:"patchesStrategicMerge"`
	Patches               []patch  `json:"patches"`
	PatchesJSON6902       []patch  `json:"patchesJson6902"`
}

type patch struct {
	Path  string `json:"path"`
	Patch string `json:"patch"`
}

// read leaves it to kustomize to say what is wrong with a folder.
func read(dir string) kustomization {
	var k kustomization
	if content, err := os.ReadFile(File(dir)); err == nil {
		_ = yaml.Unmarshal(content, &k)
	}
	return k
}

func (k kustomization) entries() []string {
	return slices.Concat(k.Resources, k.Bases, k.Components, k.CRDs,
		k.Configurations, k.Generators, k.Transformers, k.patchEntries())
}

func (k kustomization) patchEntries() []string {
	entries := slices.Clone(k.PatchesStrategicMerge)
	for _, p := range slices.Concat(k.Patches, k.PatchesJSON6902) {
		if p.Path != "" {
			entries = append(entries, p.Path)
		}
	}
	return entries
}
