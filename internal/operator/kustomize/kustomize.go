// Package kustomize finds kustomizations, and has the user's kustomize or kubectl build them.
package kustomize

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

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
