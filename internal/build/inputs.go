package build

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/artifact"
	"github.com/kreg-dev/kreg/internal/imageref"
)

// inputsAnnotation holds the inputs whose hash is in [api.BuiltAnnotation].
const inputsAnnotation = "dev.kreg.build.inputs"

// recipeVersion is an input of every image. It goes up when kreg starts to make
// something else of the same inputs.
const recipeVersion = "1"

// inputs are what an image is made from: for each thing, in the words that
// explain a rebuild, its version or the hash of its content. They are published
// with the image, so they hold no setting's value and no absolute path of kreg's.
type inputs map[string]string

func (in inputs) encode() []byte {
	data, _ := json.Marshal(in) // Strings always encode, and keys come sorted.
	return data
}

func (in inputs) hash() string { return hashOf(in.encode()) }

func (in inputs) annotations() map[string]string {
	return map[string]string{api.BuiltAnnotation: in.hash(), inputsAnnotation: string(in.encode())}
}

func (in inputs) madeFrom(m *artifact.Manifest) bool {
	return m.Annotations[api.BuiltAnnotation] == in.hash()
}

// changesSince says how the inputs differ from those that m was built from.
func (in inputs) changesSince(m *artifact.Manifest) []string {
	var old inputs
	if json.Unmarshal([]byte(m.Annotations[inputsAnnotation]), &old) != nil {
		return []string{"the image under that name was not made by kreg build"}
	}
	var changes []string
	for _, what := range slices.Sorted(maps.Keys(in)) {
		switch was, known := old[what]; {
		case !known:
			changes = append(changes, what+" is new")
		case was == in[what]:
		case strings.HasPrefix(was, "sha256:"):
			changes = append(changes, what+" changed")
		default:
			changes = append(changes, fmt.Sprintf("%s changed from %s to %s", what, was, in[what]))
		}
	}
	for _, what := range slices.Sorted(maps.Keys(old)) {
		if _, ok := in[what]; !ok {
			changes = append(changes, what+" is no longer used")
		}
	}
	return changes
}

func hashOf(data []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(data)) }

func (j *job) collectInputs(ctx context.Context) error {
	entry := *j.image
	entry.Name, entry.Args, entry.GoModules, entry.DependsOn = "", nil, nil, nil
	settings, err := json.Marshal(entry)
	if err != nil {
		return err
	}
	j.inputs["kreg's recipe"] = recipeVersion
	j.inputs["its entry in kreg.yaml"] = hashOf(settings)
	for name, value := range j.image.Args {
		j.inputs["argument "+name] = hashOf([]byte(value))
	}
	for _, module := range j.image.GoModules {
		if j.inputs["module "+module], err = j.Project.ModuleVersion(module); err != nil {
			return err
		}
	}
	for _, name := range j.image.DependsOn {
		if _, err := j.useImage(ctx, name); err != nil {
			return err
		}
	}
	return j.source.prepare(ctx)
}

// useImage makes an image an input, and returns its name with its digest. An
// image from outside kreg.yaml is resolved as a pod's would be, and counts as
// pulled even if nothing is built, so that kreg lock pins it.
func (j *job) useImage(ctx context.Context, name string) (imageref.Ref, error) {
	ref, err := j.Client.Home().Parse(name)
	if err != nil {
		return ref, err
	}
	for _, dependency := range j.dependencies {
		if slices.Contains(dependency.refs, ref) {
			j.inputs["image "+name] = dependency.result.Digest
			return ref.WithDigest(dependency.result.Digest), nil
		}
	}
	ref, err = j.Retagger.Resolve(ctx, ref)
	j.inputs["image "+name] = ref.Digest
	return ref, err
}
