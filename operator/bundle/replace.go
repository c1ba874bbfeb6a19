package bundle

import (
	"cmp"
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
		for i, env := range container.Env {
			if strings.Contains(env.Name, "IMAGE") {
				container.Env[i].Value = r.replace(env.Value)
			} else {
				container.Env[i].Value = r.replaceInText(env.Value)
			}
		}
		for _, words := range [][]string{container.Command, container.Args} {
			for i, word := range words {
				at := strings.LastIndex(word, "=") + 1
				words[i] = word[:at] + r.replaceInText(word[at:])
			}
		}
	}
	if image, ok := template.Annotations["containerImage"]; ok {
		template.Annotations["containerImage"] = r.replace(image)
	}
}

// replaceInText leaves alone what may be a plain word, or a host and a port.
func (r *imageReplacer) replaceInText(text string) string {
	if rule := r.rules["docker.io/library/"+text]; strings.Contains(text, "/") || rule != nil && strings.Contains(text, ":") {
		return r.replace(text)
	}
	return text
}

// replace applies the most specific rule that matches an image.
func (r *imageReplacer) replace(image string) string {
	rule := r.rules[image]
	if named, err := reference.ParseNormalizedNamed(image); err == nil {
		rule = r.rules[named.String()]
		if digested, ok := named.(reference.Digested); ok {
			rule = cmp.Or(rule, r.rules[named.Name()+"@"+digested.Digest().String()])
		}
		if tagged, ok := reference.TagNameOnly(named).(reference.Tagged); ok {
			rule = cmp.Or(rule, r.rules[named.Name()+":"+tagged.Tag()])
		}
		rule = cmp.Or(rule, r.rules[named.Name()])
	}
	if rule == nil {
		return image
	}
	rule.used = true
	return rule.replacement
}

// checkAllUsed keeps a mistyped name from testing the released image unnoticed.
func (r *imageReplacer) checkAllUsed() error {
	for _, key := range slices.Sorted(maps.Keys(r.rules)) {
		if rule := r.rules[key]; !rule.used {
			return fmt.Errorf("cannot replace the image %s: the bundle does not use it; its containers run %s",
				rule.old, strings.Join(slices.Sorted(maps.Keys(r.seen)), ", "))
		}
	}
	return nil
}
