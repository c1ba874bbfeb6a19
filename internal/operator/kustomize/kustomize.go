// Package kustomize finds kustomizations, and has the user's kustomize or kubectl build them.
package kustomize

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"sigs.k8s.io/yaml"

	"github.com/kreg-dev/kreg/internal/base/text"
	"github.com/kreg-dev/kreg/internal/host/program"
	"github.com/kreg-dev/kreg/internal/kube/kubeyaml"
)

// File returns the path of the kustomization file in dir, or "" if it has none.
func File(dir string) string {
	for _, name := range kubeyaml.KustomizationNames() {
		file := filepath.Join(dir, name)
		if _, err := os.Stat(file); err == nil {
			return file
		}
	}
	return ""
}

// Dir returns the folder of the kustomization that path is the folder or the file of, or "".
func Dir(path string) string {
	if slices.Contains(kubeyaml.KustomizationNames(), filepath.Base(path)) {
		path = filepath.Dir(path)
	}
	if File(path) == "" {
		return ""
	}
	return path
}

// Installed tells whether a program that can build is on PATH.
func Installed() bool { return onPath("kustomize") || onPath("kubectl") }

func onPath(name string) bool {
	_, err := exec.LookPath(name)
	return err == nil
}

// Build returns the objects of the kustomization in a folder or at a URL.
func Build(ctx context.Context, gateway program.Gateway, location string) ([]kubeyaml.Object, error) {
	name, verb := "kustomize", "build"
	if !onPath("kustomize") && onPath("kubectl") {
		name, verb = "kubectl", "kustomize"
	}
	out, err := gateway.Output(ctx, remoteBase(location), name, verb, "--", location)
	if err != nil {
		return nil, err
	}
	objects, err := kubeyaml.Parse(out, "the kustomization "+location)
	if err != nil {
		return nil, err
	}
	if len(objects) == 0 {
		return nil, fmt.Errorf("the kustomization %s holds no objects", location)
	}
	return objects, nil
}

// remoteBase returns something that building location downloads, or "" if all of it is on disk.
func remoteBase(location string) string {
	inputs := Inputs(location)
	if i := slices.IndexFunc(inputs, program.MayDownload); i >= 0 {
		return inputs[i]
	}
	return ""
}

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
