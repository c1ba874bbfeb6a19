package bundle

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/distribution/reference"
	corev1 "k8s.io/api/core/v1"
)

// imageReplacer swaps images, reading their names as Docker does.
type imageReplacer struct {
	// rules are by the full form of the old name.
	rules map[string]*imageRule
	// seen are the images of the containers.
	seen map[string]bool
}

type imageRule struct {
	old, replacement string
	used             bool
}

func newImageReplacer(replacements map[string]string) (*imageReplacer, error) {
	r := &imageReplacer{rules: map[string]*imageRule{}, seen: map[string]bool{}}
	for _, old := range slices.Sorted(maps.Keys(replacements)) {
		replacement := replacements[old]
		if _, err := reference.ParseNormalizedNamed(replacement); err != nil {
			return nil, fmt.Errorf("cannot replace %s with %q, which is not an image name: %w", old, replacement, err)
		}
		// A bundle may hold a placeholder that is no image name.
		key := old
		if named, err := reference.ParseNormalizedNamed(old); err == nil {
			key = named.String()
		}
		if other := r.rules[key]; other != nil {
			return nil, fmt.Errorf("%s and %s are the same image; replace it once", other.old, old)
		}
		r.rules[key] = &imageRule{old: old, replacement: replacement}
	}
	return r, nil
}

func (r *imageReplacer) replaceIn(template *corev1.PodTemplateSpec) {
	for _, container := range containers(&template.Spec) {
		r.seen[container.Image] = true
		container.Image = r.replace(container.Image)
		r.replaceInEnv(container.Env)
		r.replaceInArgs(container.Command)
		r.replaceInArgs(container.Args)
	}
	if image, ok := template.Annotations["containerImage"]; ok {
		template.Annotations["containerImage"] = r.replace(image)
	}
}

func (r *imageReplacer) replaceInEnv(env []corev1.EnvVar) {
	for i, variable := range env {
		if strings.Contains(variable.Name, "IMAGE") {
			env[i].Value = r.replace(variable.Value)
		} else {
			env[i].Value = r.replaceInText(variable.Value)
		}
	}
}

// replaceInArgs looks at each whole argument, or at the value of a --flag=value.
func (r *imageReplacer) replaceInArgs(args []string) {
	for i, arg := range args {
		valueStart := strings.LastIndex(arg, "=") + 1
		args[i] = arg[:valueStart] + r.replaceInText(arg[valueStart:])
	}
}

// replaceInText leaves alone what may be a plain word, or a host and a port.
func (r *imageReplacer) replaceInText(text string) string {
	isNamedExactly := strings.Contains(text, ":") && r.rules["docker.io/library/"+text] != nil
	if isNamedExactly || strings.Contains(text, "/") {
		return r.replace(text)
	}
	return text
}

// replace returns an image's replacement, or the image itself.
func (r *imageReplacer) replace(image string) string {
	for _, key := range ruleKeys(image) {
		if rule := r.rules[key]; rule != nil {
			rule.used = true
			return rule.replacement
		}
	}
	return image
}

// ruleKeys returns the keys of the rules that match an image, the most specific first.
func ruleKeys(image string) []string {
	named, err := reference.ParseNormalizedNamed(image)
	if err != nil {
		return []string{image}
	}
	keys := []string{named.String()}
	if digested, ok := named.(reference.Digested); ok {
		keys = append(keys, named.Name()+"@"+digested.Digest().String())
	}
	if tagged, ok := reference.TagNameOnly(named).(reference.Tagged); ok {
		keys = append(keys, named.Name()+":"+tagged.Tag())
	}
	return append(keys, named.Name())
}

// checkAllUsed keeps a mistyped name from testing the released image unnoticed.
func (r *imageReplacer) checkAllUsed() error {
	for _, key := range slices.Sorted(maps.Keys(r.rules)) {
		if rule := r.rules[key]; !rule.used {
			images := slices.Sorted(maps.Keys(r.seen))
			return fmt.Errorf("cannot replace the image %s: the bundle does not use it; its containers run %s",
				rule.old, strings.Join(images, ", "))
		}
	}
	return nil
}
