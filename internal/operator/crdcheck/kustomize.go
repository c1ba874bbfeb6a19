package crdcheck

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/kreg-dev/kreg/internal/kube/crdv1"
	"github.com/kreg-dev/kreg/internal/kube/kubeyaml"
	"github.com/kreg-dev/kreg/internal/operator/kustomize"
)

// openKustomization builds one. With no program for that, it reads the folder's files as they are.
func (in *reader) openKustomization(ctx context.Context, dir string) (source, error) {
	if !kustomize.Installed() {
		in.Log.Warnf("%s is not built, as neither kustomize nor kubectl is on PATH; its files are read as they are",
			kustomize.File(dir))
		objects, err := kubeyaml.ReadPath(dir)
		return source{objects: objects}, err
	}
	objects, err := kustomize.Build(ctx, in.Gateway, dir)
	if err != nil {
		return source{}, err
	}
	for i := range objects {
		objects[i].File = kustomize.File(dir)
		objects[i].Line = 0 // A built line is no line of that file.
	}
	return source{objects: objects, kustomization: dir, unlisted: unlistedCRDs(dir, objects)}, nil
}

// unlistedCRDs names the CRDs in a kustomization's folder, or in its bases/, that building it leaves out.
func unlistedCRDs(dir string, built []kubeyaml.Object) []string {
	inputs := kustomize.Inputs(dir)
	var names []string
	for _, folder := range []string{dir, filepath.Join(dir, "bases")} {
		entries, _ := os.ReadDir(folder) // A folder that is not there has none.
		for _, entry := range entries {
			file := filepath.Join(folder, entry.Name())
			if !kubeyaml.HasExtension(file) || slices.Contains(inputs, file) {
				continue
			}
			for _, object := range wholeCRDs(file) {
				isBuilt := func(other kubeyaml.Object) bool { return other.GetName() == object.GetName() }
				if !slices.ContainsFunc(built, isBuilt) {
					names = append(names, object.GetName())
				}
			}
		}
	}
	return names
}

// wholeCRDs returns those at a path, which need not hold objects or even exist.
func wholeCRDs(path string) []kubeyaml.Object {
	objects, _ := kubeyaml.ReadPath(path)
	return slices.DeleteFunc(objects, func(object kubeyaml.Object) bool {
		return !crdv1.Is(object.Unstructured) || isPatch(object)
	})
}

// writtenCRDs returns the CRDs that a kustomization is built from, as they are in their files.
func writtenCRDs(dir string) map[string]kubeyaml.Object {
	written := map[string]kubeyaml.Object{}
	for _, input := range kustomize.Inputs(dir) {
		if kustomize.File(input) != "" {
			continue
		}
		for _, object := range wholeCRDs(input) {
			written[object.GetName()] = object
		}
	}
	return written
}

// webhookKustomization returns the folder of a kustomization that takes in the
// files at path and patches a conversion webhook into a CRD, or "". kubebuilder
// keeps it one level above the CRDs' folder.
func webhookKustomization(path string) string {
	whole, err := filepath.Abs(path)
	if err != nil {
		return ""
	}
	addsWebhook := regexp.MustCompile(`(?s)conversion.*(strategy|value)["']?\s*:\s*["']?Webhook`).MatchString
	isAtPath := func(input string) bool {
		return input == whole || strings.HasPrefix(input, whole+string(filepath.Separator))
	}
	for _, up := range []string{"..", "../.."} {
		dir := filepath.Join(whole, up)
		if slices.ContainsFunc(kustomize.Patches(dir), addsWebhook) && slices.ContainsFunc(kustomize.Inputs(dir), isAtPath) {
			return filepath.Join(path, up)
		}
	}
	return ""
}

// needsConversion tells whether a CRD has several versions and no webhook to convert between them.
func needsConversion(d *definition) bool {
	hasWebhook := d.Spec.Conversion != nil && d.Spec.Conversion.Strategy == apiextensionsv1.WebhookConverter
	return len(d.Spec.Versions) > 1 && !hasWebhook
}
