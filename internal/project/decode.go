package project

import (
	"fmt"
	"strings"

	"github.com/kreg-dev/kreg/internal/base/yamlfile"
)

// decode fills p.Config from file, expanding variables in its values.
func (p *Project) decode(file *yamlfile.File, env LookupEnv) {
	// Where go.mod is must be known before a value can use a version from it.
	var goMod string
	vars := variables{env: env}
	if written := file.Value("goMod"); written != "" {
		goMod, _ = vars.expand(written) // Decode reports the error.
		goMod = p.Path(goMod)
	}
	p.modules = newGoModules(p.Dir, goMod)
	vars.moduleVersion = p.ModuleVersion

	deferred := map[int]yamlfile.Problems{}
	file.Expand = func(path, value string) (string, error) {
		expanded, err := vars.expand(value)
		if err != nil && path == "publishTo" {
			p.PublishToErr = file.At(path, err.Error())
			return "", nil
		}
		var index int
		if _, notImage := fmt.Sscanf(path, "images[%d]", &index); err == nil || notImage != nil {
			return expanded, err
		}
		deferred[index] = append(deferred[index], file.At(path, err.Error()))
		if colon := strings.LastIndex(expanded, ":"); path == fmt.Sprintf("images[%d].name", index) && colon > strings.LastIndex(expanded, "/") {
			return expanded[:colon], nil // Only the tag is unknown.
		}
		return "", nil
	}
	file.Decode(&p.Config)
	for index, problems := range deferred {
		p.Images[index].Err = problems
	}
}
