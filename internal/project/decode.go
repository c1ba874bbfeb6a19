package project

import (
	"fmt"
	"strings"

	"github.com/kreg-dev/kreg/internal/base/yamlfile"
)

// decode fills p.Config from file, expanding variables in its values. A variable
// that only images or publishTo use does not fail the file: its error is kept for
// the commands that need them.
func (p *Project) decode(file *yamlfile.File, env LookupEnv) {
	// Where go.mod is must be known before a value can use a version from it.
	p.modules = newGoModules(p.Dir, p.goModPath(file, env))
	vars := variables{env: env, moduleVersion: p.ModuleVersion}

	imageProblems := map[int]yamlfile.Problems{}
	file.Expand = func(path, value string) (string, error) {
		expanded, err := vars.expand(value)
		if err == nil {
			return expanded, nil
		}
		problem := file.At(path, err.Error())
		if path == "publishTo" {
			p.PublishToErr = problem
			return "", nil
		}
		index, inImage := imageIndex(path)
		if !inImage {
			return "", err
		}
		imageProblems[index] = append(imageProblems[index], problem)
		if path == fmt.Sprintf("images[%d].name", index) {
			return knownRepository(expanded), nil
		}
		return "", nil
	}
	file.Decode(&p.Config)
	for index, problems := range imageProblems {
		p.Images[index].Err = problems
	}
}

// goModPath returns the go.mod that file names, or "".
func (p *Project) goModPath(file *yamlfile.File, env LookupEnv) string {
	written := file.Value("goMod")
	if written == "" {
		return ""
	}
	expanded, _ := Expand(written, env) // Decode reports the error.
	return p.Path(expanded)
}

// imageIndex returns the N of a path at or below images[N].
func imageIndex(path string) (index int, ok bool) {
	_, err := fmt.Sscanf(path, "images[%d]", &index)
	return index, err == nil
}

// knownRepository returns the repository in the start of an image name, or ""
// if that start does not reach the tag.
func knownRepository(start string) string {
	colon := strings.LastIndex(start, ":")
	if colon <= strings.LastIndex(start, "/") {
		return ""
	}
	return start[:colon]
}
