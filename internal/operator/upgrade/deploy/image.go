package deploy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/distribution/reference"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/kube"
	"github.com/kreg-dev/kreg/internal/operator/upgrade/plan"
)

// imageKeys finds the operator's image among a chart's default values, where
// `helm create`, kubebuilder's two Helm plugins and helmify put it.
func imageKeys(defaults []byte) plan.Image {
	var values map[string]any
	_ = yaml.Unmarshal(defaults, &values) // helm says what is wrong with them.
	usual := []string{"image", "manager.image", "controllerManager.container.image", "controllerManager.manager.image"}
	for _, key := range usual {
		value, _, _ := unstructured.NestedFieldNoCopy(values, strings.Split(key, ".")...)
		if _, isWhole := value.(string); isWhole {
			return plan.Image{Key: key}
		}
		parts, _ := value.(map[string]any)
		if _, hasRepository := parts["repository"]; !hasRepository {
			continue
		}
		keys := plan.Image{RepositoryKey: key + ".repository", TagKey: key + ".tag"}
		if registry, _ := parts["registry"].(string); registry != "" {
			keys.RegistryKey = key + ".registry"
		}
		return keys
	}
	return plan.Image{}
}

// imageValues returns the values that give a chart the image called name.
func imageValues(keys plan.Image, name string) (map[string]string, error) {
	if keys.Key != "" {
		return map[string]string{keys.Key: name}, nil
	}
	named, err := reference.ParseNormalizedNamed(name)
	if err != nil {
		return nil, fmt.Errorf("the image %s: %w", name, err)
	}
	// Charts join these with a colon, and a digest decides whatever the tag is.
	tag := "latest"
	if tagged, ok := named.(reference.Tagged); ok {
		tag = tagged.Tag()
	}
	if digested, ok := named.(reference.Digested); ok {
		tag += "@" + digested.Digest().String()
	}
	repositoryKey := cmp.Or(keys.RepositoryKey, "image.repository")
	values := map[string]string{repositoryKey: named.Name(), cmp.Or(keys.TagKey, "image.tag"): tag}
	if keys.RegistryKey != "" {
		values[keys.RegistryKey] = reference.Domain(named)
		values[repositoryKey] = reference.Path(named)
	}
	return values, nil
}

// containers returns the containers of the workloads among objs, to read or change.
func containers(objs []*unstructured.Unstructured) []map[string]any {
	var all []map[string]any
	for _, obj := range objs {
		if !kube.IsWorkload(kube.RefOf(obj)) {
			continue
		}
		spec := []string{"spec", "template", "spec"}
		if obj.GetKind() == "Pod" {
			spec = []string{"spec"}
		}
		for _, field := range []string{"initContainers", "containers"} {
			value, _, _ := unstructured.NestedFieldNoCopy(obj.Object, append(spec, field)...)
			list, _ := value.([]any)
			for _, item := range list {
				if container, ok := item.(map[string]any); ok {
					all = append(all, container)
				}
			}
		}
	}
	return all
}

func imagesOf(objs []*unstructured.Unstructured) []string {
	var images []string
	for _, container := range containers(objs) {
		images = append(images, fmt.Sprint(container["image"]))
	}
	slices.Sort(images)
	return slices.Compact(images)
}

// parseImage gives the zero Ref for a name that is not one, which matches no other.
func parseImage(name string) imageref.Ref {
	ref, _ := imageref.Home{}.Parse(name)
	return ref
}

func runs(objs []*unstructured.Unstructured, image string) bool {
	want := parseImage(image)
	return slices.ContainsFunc(imagesOf(objs), func(name string) bool {
		got := parseImage(name)
		return got.Repository == want.Repository && got.Identifier() == want.Identifier()
	})
}

// replaceImage puts image in every container that runs the repository replaces.
func replaceImage(objs []*unstructured.Unstructured, image, replaces string) error {
	advice := "set image.replaces to one of " + strings.Join(imagesOf(objs), ", ")
	replaces = cmp.Or(replaces, operatorImage(objs))
	if replaces == "" {
		return fmt.Errorf("cannot tell which image %s stands for: %s", image, advice)
	}
	repository := parseImage(replaces).Repository
	replaced := false
	for _, container := range containers(objs) {
		if parseImage(fmt.Sprint(container["image"])).Repository == repository {
			container["image"] = image
			replaced = true
		}
	}
	if !replaced {
		return fmt.Errorf("no container runs %s: %s", replaces, advice)
	}
	return nil
}

// operatorImage returns the only image, or else that of the container called manager, or else "".
func operatorImage(objs []*unstructured.Unstructured) string {
	if images := imagesOf(objs); len(images) == 1 {
		return images[0]
	}
	for _, container := range containers(objs) {
		if container["name"] == "manager" {
			return fmt.Sprint(container["image"])
		}
	}
	return ""
}
